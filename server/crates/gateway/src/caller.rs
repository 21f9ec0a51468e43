//! Where an HTTP request comes from, as far as that can be told.

use std::net::{IpAddr, Ipv6Addr};

use http::{HeaderMap, header::USER_AGENT};
use woothee::{parser::Parser, woothee::VALUE_UNKNOWN};

const MAX_USER_AGENT_BYTES: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub headers: HeaderMap,
    /// `None` behind a proxy that the operator has not named, where everyone seems to have one address.
    pub address: Option<IpAddr>,
}

/// One IPv6 customer has a whole /64.
pub fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Caller {
    /// Such as `Safari on iPhone`. It is the caller's own claim, but only ever in the parser's words.
    pub fn browser(&self) -> String {
        let claimed = self.headers.get(USER_AGENT).and_then(|value| value.to_str().ok());
        let parsed = claimed
            .filter(|text| text.len() <= MAX_USER_AGENT_BYTES)
            .and_then(|text| Parser::new().parse(text));
        match parsed.map(|parsed| (parsed.name, parsed.os)) {
            None | Some((VALUE_UNKNOWN, _)) => "An unknown browser".to_owned(),
            Some((name, VALUE_UNKNOWN)) => name.to_owned(),
            Some((name, "Mac OSX")) => format!("{name} on a Mac"),
            // Every later Windows also says 10.
            Some((name, "Windows 10")) => format!("{name} on Windows"),
            Some((name, system)) => format!("{name} on {system}"),
        }
    }
}
