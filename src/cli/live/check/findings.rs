//! What `check` has found, one line each.

use std::fmt::Display;

use serde::Serialize;

use crate::cli::output::{BAD, FAINT, GOOD, NOTABLE, PLAIN, Page, Report, STRONG, counted};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Ok,
    Note,
    Warning,
    Failure,
}

#[derive(Serialize)]
struct Finding {
    verdict: Verdict,
    subject: &'static str,
    /// With its remedy, if it needs one.
    message: String,
}

#[derive(Default, Serialize)]
pub struct Findings {
    findings: Vec<Finding>,
}

impl Findings {
    pub fn add(&mut self, verdict: Verdict, subject: &'static str, message: impl Display) {
        self.findings.push(Finding { verdict, subject, message: message.to_string() });
    }

    /// Takes an error as a failure, so that the check can go on without the value.
    pub fn unless_failed<T>(&mut self, subject: &'static str, outcome: Result<T, impl Display>) -> Option<T> {
        outcome.map_err(|error| self.add(Verdict::Failure, subject, error)).ok()
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.findings.iter().filter(|finding| finding.verdict == verdict).count()
    }

    #[cfg(test)]
    pub fn lines(&self) -> Vec<String> {
        self.findings.iter().map(|finding| format!("{}: {}", finding.verdict, finding.message)).collect()
    }
}

impl Report for Findings {
    fn write(&self, page: &mut Page) {
        for Finding { verdict, subject, message } in &self.findings {
            let style = match verdict {
                Verdict::Ok => GOOD,
                Verdict::Note => FAINT,
                Verdict::Warning => NOTABLE,
                Verdict::Failure => BAD,
            };
            page.part(style, format_args!("{verdict:<9}"))
                .part(STRONG, format_args!("{subject:<12}"))
                .line(PLAIN, message);
        }
        let (failures, warnings) = (self.count(Verdict::Failure), self.count(Verdict::Warning));
        page.blank().line(PLAIN, format_args!("{}, {}.", counted(failures, "failure"), counted(warnings, "warning")));
    }
}
