//! The SQS queue that EventBridge feeds with interruption warnings.

use std::sync::Arc;

use aws_sdk_sqs::types::{DeleteMessageBatchRequestEntry, Message, QueueAttributeName};

use super::{
    Aws,
    calls::{Call, Calls},
    faults,
    handle::Clients,
};
use crate::{model::Fault, reconcile::Delivery};

const RECEIVE: Call = Call("sqs:ReceiveMessage");
const DELETE: Call = Call("sqs:DeleteMessageBatch");
const GET_ATTRIBUTES: Call = Call("sqs:GetQueueAttributes");

/// The most that SQS allows, in one call.
const MOST_MESSAGES: u8 = 10;
const LONG_POLL_SECONDS: i32 = 20;
/// A warning that went to a leader which has just stopped is hidden from the next for this long. SQS's default of 30
/// would be a quarter of the node's time.
const HIDDEN_SECONDS: i32 = 10;

#[derive(Clone)]
pub struct Queue {
    url: String,
    clients: Arc<Clients>,
    calls: Calls,
}

impl Aws {
    pub fn queue(&self, url: &str) -> Queue {
        Queue { url: url.into(), clients: self.clients.clone(), calls: self.calls.clone() }
    }
}

impl Queue {
    /// Waits up to 20 seconds for a message.
    pub async fn receive(&self) -> Result<Vec<Delivery>, Fault> {
        let request = (self.clients.sqs.receive_message())
            .queue_url(&self.url)
            .max_number_of_messages(MOST_MESSAGES.into())
            .visibility_timeout(HIDDEN_SECONDS)
            .wait_time_seconds(LONG_POLL_SECONDS);
        let reply = self.calls.send(RECEIVE, request.send()).await?;
        Ok(reply.messages.into_iter().flatten().filter_map(delivery).collect())
    }

    /// Asks the fence, since a message that is deleted never reaches the next leader. An entry that fails does not
    /// keep the others from being deleted.
    pub async fn delete(&self, receipts: &[String]) -> Result<(), Fault> {
        let mut failed = None;
        for batch in receipts.chunks(MOST_MESSAGES.into()) {
            let entries = batch.iter().enumerate().flat_map(|(n, receipt)| {
                DeleteMessageBatchRequestEntry::builder().id(n.to_string()).receipt_handle(receipt).build()
            });
            let request = self.clients.sqs_writes.delete_message_batch().set_entries(Some(entries.collect()));
            let reply = self.calls.send(DELETE, request.queue_url(&self.url).send()).await?;
            failed = failed.or(reply.failed.into_iter().next());
        }
        failed.map_or(Ok(()), |entry| Err(faults::failed_entry(DELETE, entry.code(), entry.sender_fault())))
    }

    /// Whether the queue exists and may be looked at. It takes no message.
    pub async fn probe(&self) -> Result<(), Fault> {
        let request = self.clients.sqs.get_queue_attributes().queue_url(&self.url);
        let request = request.attribute_names(QueueAttributeName::ApproximateNumberOfMessages);
        self.calls.send(GET_ATTRIBUTES, request.send()).await.map(drop)
    }
}

fn delivery(message: Message) -> Option<Delivery> {
    Some(Delivery { id: message.message_id?, receipt: message.receipt_handle?, body: message.body.unwrap_or_default() })
}
