//! Works out whom a request is from, and turns floods away.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
};

use axum::{
    extract::{ConnectInfo, MatchedPath, Request, State},
    middleware::Next,
    response::Response,
};
use ipnet::IpNet;
use purser_gateway::{Caller, PublicUrl};

use super::flood::Limiter;

pub struct Door {
    trusted_proxies: Vec<IpNet>,
    /// Purser speaks no TLS, so an https address means that a proxy is in front.
    has_proxy: bool,
    limiter: Limiter,
}

impl Door {
    pub fn new(url: &PublicUrl, trusted_proxies: Vec<IpNet>) -> Self {
        Self { trusted_proxies, has_proxy: url.is_https(), limiter: Limiter::default() }
    }

    fn is_trusted(&self, address: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|proxy| proxy.contains(&address.to_canonical()))
    }

    /// Each proxy appends the address that it saw, so the last one that is not a proxy's is the first that
    /// the caller could not have made up.
    fn address(&self, request: &Request) -> Option<IpAddr> {
        if !self.is_trusted(peer(request)) {
            return (!self.has_proxy).then(|| peer(request));
        }
        let lines = request.headers().get_all("x-forwarded-for").into_iter().rev();
        let mut hops = lines
            .flat_map(|line| line.to_str().unwrap_or_default().rsplit(','))
            .map(|hop| hop.trim().parse().ok());
        hops.find(|hop| hop.is_none_or(|address| !self.is_trusted(address)))?
    }
}

fn peer(request: &Request) -> IpAddr {
    request
        .extensions()
        .get::<ConnectInfo<SocketAddr>>()
        .map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip())
}

pub async fn admit(State(door): State<Arc<Door>>, mut request: Request, next: Next) -> Response {
    let (route, address) = (request.extensions().get::<MatchedPath>(), door.address(&request));
    let flood_key = address.unwrap_or_else(|| peer(&request));
    if let Some(refusal) =
        route.and_then(|route| door.limiter.refusal(request.method(), route.as_str(), flood_key))
    {
        return refusal;
    }
    let caller = Caller { headers: request.headers().clone(), address };
    request.extensions_mut().insert(caller);
    door.limiter.count_failure(flood_key, next.run(request).await)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forwarded_address_counts_only_from_a_named_proxy() {
        let door = Door::new(&"https://purser.test".parse().unwrap(), vec!["10.0.0.0/8".parse().unwrap()]);
        let seen = |peer: &str, forwarded: &str| {
            let peer = ConnectInfo(SocketAddr::new(peer.parse().unwrap(), 1));
            let request = Request::builder().header("x-forwarded-for", forwarded).extension(peer);
            door.address(&request.body(().into()).unwrap()).map(|address| address.to_string())
        };
        assert_eq!(seen("10.0.0.1", "192.0.2.9, 192.0.2.1, 10.0.0.2").as_deref(), Some("192.0.2.1"));
        assert_eq!(seen("::ffff:10.0.0.1", "192.0.2.1").as_deref(), Some("192.0.2.1"));
        assert_eq!(seen("10.0.0.1", "192.0.2.9, nonsense"), None);
        assert_eq!(seen("192.0.2.7", "192.0.2.1"), None);
    }
}
