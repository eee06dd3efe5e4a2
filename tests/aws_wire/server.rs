//! A server that answers as each test tells it to, and records what it was asked.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
    routing::post,
};
use minion_manager::{
    aws::{Aws, Connection},
    model::{CloudWrite, Fault, FaultKind},
    reconcile::{Cloud, Fence},
};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub action: String,
    /// The one that it was signed for.
    pub region: String,
    pub service: String,
    /// Of Auto Scaling and EC2, without `Action` and `Version`.
    pub form: BTreeMap<String, String>,
    /// Of Pricing, Savings Plans and SQS.
    pub json: Value,
}

impl Request {
    fn parse(uri: &Uri, headers: &HeaderMap, body: &str) -> Self {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
        let scope: Vec<_> = header("authorization").unwrap().split('/').collect();
        let mut form = BTreeMap::new();
        let (action, json) = match header("x-amz-target") {
            Some(target) => (target.split_once('.').unwrap().1.into(), serde_json::from_str(body).unwrap()),
            None if uri.path() != "/" => (uri.path()[1..].into(), serde_json::from_str(body).unwrap()),
            None => {
                form.extend(form_urlencoded::parse(body.as_bytes()).into_owned());
                form.remove("Version");
                (form.remove("Action").unwrap(), Value::Null)
            }
        };
        Self { action, region: scope[2].into(), service: scope[3].into(), form, json }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.form.get(key).map(String::as_str)
    }

    pub fn values(&self, prefix: &str) -> Vec<&str> {
        self.form.iter().filter(|(key, _)| key.starts_with(prefix)).map(|(_, value)| value.as_str()).collect()
    }

    /// The parameters under `prefix` as sorted `key=value` lines, without the prefix.
    pub fn lines(&self, prefix: &str) -> Vec<String> {
        self.form.iter().filter_map(|(key, value)| Some(format!("{}={value}", key.strip_prefix(prefix)?))).collect()
    }
}

pub enum Reply {
    /// What goes inside the protocol's envelope.
    Xml(String),
    Json(Value),
    Error(u16, &'static str, String),
    /// No envelope at all, as from a proxy.
    Raw(u16, &'static str),
    /// The connection is closed without an answer.
    Lost,
}

impl Reply {
    pub fn empty() -> Self {
        Self::Xml(String::new())
    }

    pub fn refusal(code: &'static str, message: &str) -> Self {
        Self::Error(400, code, message.into())
    }

    fn encode(self, Request { action, service, .. }: &Request) -> (StatusCode, String) {
        let (status, body) = match (self, service.as_str()) {
            (Self::Xml(xml), "ec2") => (200, format!("<{action}Response xmlns=\"urn:ec2\">{xml}</{action}Response>")),
            (Self::Xml(xml), _) => {
                (200, format!("<{action}Response><{action}Result>{xml}</{action}Result></{action}Response>"))
            }
            (Self::Json(json), _) => (200, json.to_string()),
            (Self::Error(status, code, message), service) => {
                let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
                match service {
                    "ec2" => (status, format!("<Response><Errors>{error}</Errors></Response>")),
                    "autoscaling" => (status, format!("<ErrorResponse>{error}</ErrorResponse>")),
                    _ => (status, json!({ "__type": code, "message": message }).to_string()),
                }
            }
            (Self::Raw(status, body), _) => (status, body.into()),
            // Unwinding ends the connection's task, and unlike a panic prints nothing.
            (Self::Lost, _) => std::panic::resume_unwind(Box::new(())),
        };
        (StatusCode::from_u16(status).unwrap(), body)
    }
}

type Log<T> = Arc<Mutex<Vec<T>>>;

pub struct Server {
    pub aws: Aws,
    requests: Log<Request>,
    observed: Log<(String, Option<FaultKind>)>,
}

impl Server {
    pub async fn new(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        Self::with(Some("eu-west-1"), Arc::new(|| true), answer).await.unwrap()
    }

    pub async fn with(
        region: Option<&str>,
        fence: Fence,
        answer: impl FnMut(&Request) -> Reply + Send + 'static,
    ) -> Result<Self, Fault> {
        let (requests, observed) = (Log::default(), Log::default());
        let (log, answer) = (requests.clone(), Arc::new(Mutex::new(answer)));
        let handler = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let request = Request::parse(&uri, &headers, &body);
            log.lock().unwrap().push(request.clone());
            let reply = answer.lock().unwrap()(&request);
            reply.encode(&request)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(post(handler))).into_future());
        let log = observed.clone();
        let connection = Connection {
            region: region.map(String::from),
            profile: None,
            cluster: "prod".into(),
            fence,
            on_call: Arc::new(move |service, operation, fault| {
                log.lock().unwrap().push((format!("{service}:{operation}"), fault));
            }),
        };
        Ok(Self { aws: Aws::connect_to_stand_in(connection, &endpoint).await?, requests, observed })
    }

    /// Those since it was last asked.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub fn actions(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.action).collect()
    }

    pub fn observed(&self) -> Vec<(String, Option<FaultKind>)> {
        self.observed.lock().unwrap().clone()
    }

    pub async fn write(&self, write: CloudWrite) -> Result<(), Fault> {
        self.aws.write(&"nodes".into(), &write).await
    }
}
