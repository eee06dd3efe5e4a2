//! Lets one future of a thread wake another.

use std::{
    cell::Cell,
    future::poll_fn,
    task::{Poll, Waker},
};

/// It has one listener. Rings that come while nobody listens count as one.
#[derive(Default)]
pub struct Bell {
    rung: Cell<bool>,
    listener: Cell<Option<Waker>>,
}

impl Bell {
    pub fn ring(&self) {
        self.rung.set(true);
        self.listener.take().into_iter().for_each(Waker::wake);
    }

    pub async fn rung(&self) {
        poll_fn(|context| {
            if self.rung.take() {
                return Poll::Ready(());
            }
            let known = self.listener.take().filter(|listener| listener.will_wake(context.waker()));
            self.listener.set(known.or_else(|| Some(context.waker().clone())));
            Poll::Pending
        })
        .await;
    }
}
