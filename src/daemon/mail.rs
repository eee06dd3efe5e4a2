//! The interruption queue, read and emptied beside the passes.

use std::cell::RefCell;

use super::{audience::Audience, bell::Bell};
use crate::{
    model::{InstanceId, Message, SignedDuration, Timestamp, minutes},
    reconcile::{Clock, Delivery, Letter, Report},
};

/// Of messages that wait for a pass, and of receipts that wait to be deleted. Any more stay on the queue and come again.
const MOST_BYTES: usize = 1 << 20;
const JUNK_LOG_INTERVAL: SignedDuration = minutes(1);

pub trait Queue {
    /// Waits for messages, and tries again for as long as it fails.
    async fn receive(&self) -> Vec<Delivery>;
    /// A message that is not deleted comes again, and is known for a duplicate.
    async fn delete(&self, receipts: Vec<String>);
}

#[derive(Default)]
pub struct Mail {
    letters: Tray<Letter>,
    receipts: Tray<String>,
}

impl Mail {
    /// `warn` learns of each spot warning at once, whatever becomes of its message.
    pub async fn keep_receiving(
        &self,
        queue: &impl Queue,
        clock: &impl Clock,
        audience: &impl Audience,
        warn: impl Fn(InstanceId),
    ) {
        let mut junk_log = JunkLog::default();
        loop {
            let mut report = Report::default();
            for letter in queue.receive().await.into_iter().map(Letter::open) {
                match &letter.content {
                    Ok(Message::SpotWarning(instance)) => warn(instance.clone()),
                    Err(unreadable) => junk_log.count(clock.now()).into_iter().for_each(|messages| {
                        tracing::warn!(messages, "dropping unreadable queue messages; the latest because {unreadable}");
                    }),
                    Ok(_) => {}
                }
                match letter.as_junk() {
                    Some(disposal) => report.finished_messages.push((letter.receipt, disposal)),
                    None => self.letters.put(letter.bytes(), letter),
                }
            }
            audience.tell(&report);
            self.delete(report);
        }
    }

    pub async fn keep_deleting(&self, queue: &impl Queue) {
        loop {
            self.receipts.bell.rung().await;
            queue.delete(self.receipts.take()).await;
        }
    }

    pub async fn arrival(&self) {
        self.letters.bell.rung().await;
    }

    pub fn take_letters(&self) -> Vec<Letter> {
        self.letters.take()
    }

    pub fn delete(&self, report: Report) {
        for (receipt, _) in report.finished_messages {
            self.receipts.put(size_of::<String>() + receipt.len(), receipt);
        }
    }
}

struct Tray<T> {
    /// With their size in bytes.
    items: RefCell<(Vec<T>, usize)>,
    bell: Bell,
}

impl<T> Default for Tray<T> {
    fn default() -> Self {
        Self { items: RefCell::default(), bell: Bell::default() }
    }
}

impl<T> Tray<T> {
    fn put(&self, bytes: usize, item: T) {
        let (items, total) = &mut *self.items.borrow_mut();
        if *total + bytes <= MOST_BYTES {
            *total += bytes;
            items.push(item);
            self.bell.ring();
        }
    }

    fn take(&self) -> Vec<T> {
        self.items.take().0
    }
}

#[derive(Default)]
struct JunkLog {
    last_line: Option<Timestamp>,
    untold: u64,
}

impl JunkLog {
    /// Counts a message. If a line is due, it says for how many messages that line stands.
    fn count(&mut self, now: Timestamp) -> Option<u64> {
        self.untold += 1;
        self.last_line.is_none_or(|last| now.duration_since(last) >= JUNK_LOG_INTERVAL).then(|| {
            self.last_line = Some(now);
            std::mem::take(&mut self.untold)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{later, seconds};

    #[test]
    fn junk_is_logged_in_a_line_a_minute() {
        let mut log = JunkLog::default();
        let lines = (0..=120).filter_map(|second| log.count(later(Timestamp::UNIX_EPOCH, seconds(second))));
        assert_eq!(lines.collect::<Vec<_>>(), [1, 60, 60]);
    }

    #[test]
    fn a_full_tray_takes_no_more_until_it_is_emptied() {
        let tray = Tray::default();
        (0..10).for_each(|item| tray.put(MOST_BYTES / 4, item));
        assert_eq!(tray.take(), [0, 1, 2, 3]);
        tray.put(MOST_BYTES, 4);
        assert_eq!(tray.take(), [4]);
    }
}
