//! The log, on stderr.

use std::io::{self, IsTerminal};

use anstream::{AutoStream, ColorChoice};
use tracing::{Subscriber, level_filters::LevelFilter};
use tracing_subscriber::{EnvFilter, filter::Targets, fmt, prelude::*};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// `RUST_LOG` sets the level, which is `info` by default. A second call changes nothing.
pub fn init_logging(format: LogFormat) {
    let colour = io::stderr().is_terminal() && AutoStream::choice(&io::stderr()) != ColorChoice::Never;
    let lines = fmt::layer().with_writer(io::stderr).with_target(false).with_ansi(colour);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    let asked = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    filtered(asked).with(lines).try_init().ok();
}

/// Only our own lines pass, whatever is asked for. The SDK and kube log bodies and credentials at low levels, and kube
/// a whole reply as a warning; their failures reach the log as our faults.
fn filtered(asked: EnvFilter) -> impl Subscriber + Send + Sync + for<'a> tracing_subscriber::registry::LookupSpan<'a> {
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::TRACE);
    tracing_subscriber::registry().with(ours).with(asked)
}

#[cfg(test)]
mod tests {
    use tracing::{Level, enabled, subscriber::with_default};

    use super::*;

    #[test]
    fn no_setting_lets_the_clients_log() {
        with_default(filtered(EnvFilter::new("debug,aws_smithy_runtime=trace,kube_client=trace")), || {
            assert!(enabled!(Level::DEBUG) && !enabled!(Level::TRACE));
            assert!(!enabled!(target: "aws_smithy_runtime::client", Level::TRACE));
            assert!(!enabled!(target: "kube_client::client", Level::WARN));
        });
    }
}
