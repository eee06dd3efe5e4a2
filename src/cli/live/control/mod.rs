//! How an operator's commands and the leading daemon talk to each other, through Kubernetes alone.

mod bulletin;
pub mod flags;
mod home;
pub mod inherit;
mod leader;
pub mod liaison;
mod remedy;
pub mod replace;
pub mod request;
pub mod view;
