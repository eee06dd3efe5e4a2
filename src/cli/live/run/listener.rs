//! The socket on which metrics and probes are served.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use anyhow::anyhow;
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

pub const DEFAULT_PORT: u16 = 5000;
const BACKLOG: i32 = 128;

/// Without an address, on every one that the host has: the kubelet probes an IPv6 cluster's pods over IPv6.
pub async fn listen(address: Option<SocketAddr>, default_port: u16) -> anyhow::Result<TcpListener> {
    if address.is_none()
        && let Ok(listener) = on_both_families(default_port)
    {
        return Ok(listener);
    }
    let address = address.unwrap_or((Ipv4Addr::UNSPECIFIED, default_port).into());
    TcpListener::bind(address)
        .await
        .map_err(|error| anyhow!("cannot listen on {address}: {error}; pass another --listen"))
}

fn on_both_families(port: u16) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::IPV6, Type::STREAM, None)?;
    socket.set_only_v6(false)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)).into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

#[cfg(test)]
mod tests {
    use std::net::{IpAddr, TcpStream};

    use super::*;

    #[tokio::test]
    async fn by_default_every_family_that_the_host_has_is_served() {
        let listener = listen(None, 0).await.unwrap();
        let port = listener.local_addr().unwrap().port();
        for loopback in [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()] {
            let host_has_it = std::net::TcpListener::bind((loopback, 0)).is_ok();
            assert_eq!(TcpStream::connect((loopback, port)).is_ok(), host_has_it, "{loopback}");
        }
    }

    #[tokio::test]
    async fn an_address_is_taken_as_given() {
        let first = listen(Some((Ipv4Addr::LOCALHOST, 0).into()), DEFAULT_PORT).await.unwrap();
        let address = first.local_addr().unwrap();
        assert_eq!(address.ip(), Ipv4Addr::LOCALHOST);
        let error = listen(Some(address), DEFAULT_PORT).await.unwrap_err().to_string();
        assert!(error.starts_with(&format!("cannot listen on {address}")), "{error}");
    }
}
