//! The AWS adapter, through the real SDK, against a server on loopback that answers in AWS's wire formats.

mod blueprints;
mod commitments;
mod copies;
mod faults;
mod prices;
mod queue;
mod reads;
mod server;
mod types;
mod writes;
mod xml;
