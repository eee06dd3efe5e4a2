//! What a pass tells whoever runs it.

use crate::model::{Disposal, Fault, GroupName, News, Notice};

#[derive(Debug, Default)]
pub(crate) struct Report {
    /// It read every group, not only those with work under way.
    pub full: bool,
    pub news: Vec<(GroupName, News)>,
    /// What concerns no one group.
    pub cluster_news: Vec<News>,
    /// Writes for which a right is missing.
    pub denied: Vec<(GroupName, Fault)>,
    /// The receipts of queue messages that may now be deleted.
    pub finished_messages: Vec<(String, Disposal)>,
}

/// What a pass did, as far as a [`Notice`] can tell it.
#[derive(Debug, Default)]
pub struct PassReport {
    /// It read every group, not only those with work under way.
    pub full: bool,
    pub notices: Vec<(GroupName, Notice)>,
    /// Writes for which a right is missing.
    pub denied: Vec<(GroupName, Fault)>,
    /// The receipts of queue messages that may now be deleted.
    pub finished_messages: Vec<(String, Disposal)>,
}

impl From<Report> for PassReport {
    fn from(Report { full, news, denied, finished_messages, .. }: Report) -> Self {
        let notices = news.into_iter().filter_map(|(group, news)| Some((group, news.into_core()?))).collect();
        Self { full, notices, denied, finished_messages }
    }
}

impl From<&PassReport> for Report {
    fn from(PassReport { full, notices, denied, finished_messages }: &PassReport) -> Self {
        Self {
            full: *full,
            news: notices.iter().map(|(group, notice)| (group.clone(), notice.clone().into())).collect(),
            cluster_news: Vec::new(),
            denied: denied.clone(),
            finished_messages: finished_messages.clone(),
        }
    }
}
