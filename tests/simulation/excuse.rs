//! What the checker lets pass although a promise, read to the letter, is broken. `docs/testing.md` has a line for each,
//! and lists what the checker does not judge at all.

use std::{cell::RefCell, collections::BTreeSet};

use minion_manager::sim::Seconds;

/// The longest that the daemon may act on what it has read: a lagging read, then a plan's lifetime.
pub const BLIND_SPOT: Seconds = 40;

/// The longest that it may take to answer a change: until the next full pass, a lagging read, and a write that has to show.
pub const REACTION: Seconds = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::Display)]
pub enum Excuse {
    /// Capacity was lost within the blind spot. It counts as still there.
    UnseenLoss,
    /// Somebody raised desired within the blind spot. That raise is not yet owed.
    UnseenResize,
    /// A pod became Ready within the blind spot. It still counts as one that may always go.
    UnseenStart,
    /// The tags or a pod's annotation changed within the blind spot, or a pause is unread and not `REACTION` old. What was
    /// allowed before still is.
    UnseenTag,
    /// A warned node, its group's tag or its record is newer than the last read that is sure to have worked. Its drain
    /// waits until `REACTION` after the next one.
    UnseenNode,
    /// The daemon was down, or a call that it needed failed. A deadline moves to `REACTION` after that.
    Hindered,
    /// One pass starts a replacement and uncordons a node whose drain is over, in either order. That node takes no slot
    /// for 5 s.
    SlotHandedOver,
    /// Somebody else moved desired while we did, and AWS has no compare-and-set. Desired and max may end one node's
    /// weight off for each such race, and the replacements then under way may misjudge desired by as much. A race lapses
    /// after `REACTION` at rest at the owner's size.
    ResizedTogether,
    /// Somebody grew the group into the room that we borrowed. Max stays at desired, and no higher, while that lasts.
    RoomUsed,
    /// Somebody else changed the group within the blind spot of our write, or less than `REACTION` before AWS answered.
    /// AWS may take one node for each such change.
    ChangedTogether,
    /// Somebody protected an instance or put it in standby within the blind spot of our doing so. That one mark is nobody's.
    MarkedTogether,
    /// A fault parted a mixed group's split from the write that belongs to it. AWS may replace the nodes of that write
    /// until `REACTION` after the fault.
    BetweenTwoWrites,
    /// AWS could not launch in a zone that our replacement had emptied, and evens the zones out when it can, which may
    /// be after our protection has ended. It takes one node for each that we displaced.
    ZoneWithoutRoom,
    /// The zones became uneven by our write while a node had a spot warning, whose successor AWS would have launched
    /// anyway. AWS takes one node for each that was displaced then.
    ZoneOfWarnedNode,
    /// The owner published a launch configuration within the blind spot before our switch. Their tool runs once more.
    SourceOverwritten,
    /// The operator said stop, so nothing is terminated. The group stays larger by the nodes then being replaced: for good
    /// without its tag, and otherwise until `not-terminate` comes off. A node that was launched after a request may go all
    /// the same, since it may be the requested one's spare successor.
    Stopped,
    /// The record was lost. What was under way within the blind spot of that may stay, and a mixed group's owner runs their
    /// tool once more.
    RecordLost,
    /// Under the reading that an instance in standby counts towards a split, AWS replaces one node for each on-demand one
    /// there, until `REACTION` after it has left. The reading ends with the storm.
    StandbyFillsSplit,
    /// Under the reading that standby is refused at min, a group at min never changes. The reading ends with the storm.
    StandbyRefusedAtMin,
}

/// The excuses that one run has needed.
#[derive(Default)]
pub struct Excuses(RefCell<BTreeSet<Excuse>>);

impl Excuses {
    /// Counts the excuse if it applies, and returns whether it does. To be asked only once a rule would otherwise object.
    pub fn grant(&self, excuse: Excuse, applies: bool) -> bool {
        if applies {
            self.0.borrow_mut().insert(excuse);
        }
        applies
    }

    /// Whether the allowances, taken in order, make up for what is missing.
    pub fn cover(&self, mut missing: u32, allowances: impl IntoIterator<Item = (Excuse, u32)>) -> bool {
        for (excuse, size) in allowances {
            if self.grant(excuse, missing > 0 && size > 0) {
                missing = missing.saturating_sub(size);
            }
        }
        missing == 0
    }

    pub fn granted(&self) -> BTreeSet<Excuse> {
        self.0.borrow().clone()
    }
}

#[test]
fn every_excuse_is_documented() {
    let page = include_str!("../../docs/testing.md");
    for excuse in <Excuse as strum::IntoEnumIterator>::iter() {
        assert!(page.contains(&format!("| `{excuse}` |")), "docs/testing.md has no line for {excuse}");
    }
}
