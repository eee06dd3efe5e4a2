//! A loopback relay in front of the API server, which a test can break.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use kube::Config;
use minion_manager::k8s::Kube;

use super::support::{config, connection};

#[derive(Default)]
struct State {
    down: bool,
    lose_a_reply: bool,
    sockets: Vec<TcpStream>,
}

#[derive(Clone, Default)]
pub struct Relay(Arc<Mutex<State>>);

impl Relay {
    /// The relay, and the daemon's configuration for going through it.
    pub async fn start() -> (Self, Config) {
        let (relay, mut config) = (Self::default(), config("KUBECONFIG").await);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = config.cluster_url.authority().unwrap().to_string();
        config.cluster_url = format!("https://{}", listener.local_addr().unwrap()).parse().unwrap();
        let accepting = relay.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|client| accepting.join(client, &server)));
        (relay, config)
    }

    pub async fn with_daemon() -> (Self, Kube) {
        let (relay, config) = Self::start().await;
        (relay, Kube::connect_by(config, connection("relayed")).await.unwrap())
    }

    pub fn set_down(&self, down: bool) {
        let mut state = self.0.lock().unwrap();
        state.down = down;
        for socket in state.sockets.drain(..) {
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    /// The next connection on which the server speaks goes silent for good.
    pub fn lose_a_reply(&self) {
        self.0.lock().unwrap().lose_a_reply = true;
    }

    fn join(&self, client: TcpStream, server: &str) {
        let mut state = self.0.lock().unwrap();
        if state.down {
            return;
        }
        let (server, copy) = (TcpStream::connect(server).unwrap(), |socket: &TcpStream| socket.try_clone().unwrap());
        state.sockets.extend([copy(&client), copy(&server)]);
        for (from, to, replies) in [(copy(&client), copy(&server), false), (server, client, true)] {
            let relay = self.clone();
            thread::spawn(move || relay.pump(from, to, replies));
        }
    }

    fn pump(&self, mut from: TcpStream, mut to: TcpStream, replies: bool) {
        let mut buffer = [0; 16 * 1024];
        to.set_nodelay(true).ok();
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            if replies && std::mem::take(&mut self.0.lock().unwrap().lose_a_reply) {
                return;
            }
            to.write_all(&buffer[..count]).ok();
        }
        to.shutdown(Shutdown::Both).ok();
    }
}
