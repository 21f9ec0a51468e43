//! Which addresses an outbound request may reach.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use ipnet::IpNet;
use url::{Host, Origin, Url};

/// The exceptions to "public https only" that the operator has made.
#[derive(Clone, Debug, Default)]
pub struct PrivateAccess {
    pub origins: Vec<Origin>,
    pub any_loopback: bool,
}

impl PrivateAccess {
    pub(super) fn allows(&self, url: &Url) -> bool {
        (self.any_loopback && is_loopback(url)) || self.origins.contains(&url.origin())
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    url.domain() == Some("localhost") || literal(url).is_some_and(|address| address.is_loopback())
}

pub(super) fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
    }
}

/// IANA's special-purpose ranges, with multicast and reserved space.
static SPECIAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    [
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.88.99.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/3",
        "::/3",
        "2001::/23",
        "2001:db8::/32",
        "2002::/16",
        "3fff::/20",
        "4000::/2",
        "8000::/1",
    ]
    .iter()
    .flat_map(|range| range.parse())
    .collect()
});

pub(super) fn is_public(address: IpAddr) -> bool {
    let address = match address {
        IpAddr::V6(v6) => nat64(v6).map_or(address.to_canonical(), IpAddr::V4),
        IpAddr::V4(_) => address,
    };
    !SPECIAL.iter().any(|range| range.contains(&address))
}

/// On an IPv6-only host, IPv4 sites appear under 64:ff9b::/96.
fn nat64(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let [.., a, b, c, d] = address.octets();
    address.segments().starts_with(&[0x64, 0xff9b, 0, 0, 0, 0]).then(|| Ipv4Addr::new(a, b, c, d))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_pass() {
        assert_eq!(SPECIAL.len(), 21, "every range parses");
        for public in
            ["1.1.1.1", "100.63.255.255", "172.32.0.1", "2606:4700::1", "::ffff:1.1.1.1", "64:ff9b::101:101"]
        {
            assert!(is_public(public.parse().unwrap()), "{public}");
        }
        for private in [
            "0.0.0.0",
            "10.1.2.3",
            "100.100.100.200",
            "127.0.0.2",
            "169.254.169.254",
            "172.31.0.1",
            "192.168.1.1",
            "224.0.0.1",
            "255.255.255.255",
            "::",
            "::1",
            "::ffff:127.0.0.1",
            "::10.0.0.1",
            "64:ff9b::a00:1",
            "2002:7f00:1::",
            "fd00:ec2::254",
            "fe80::1",
            "ff02::1",
        ] {
            assert!(!is_public(private.parse().unwrap()), "{private}");
        }
    }

    #[test]
    fn disguised_literals_are_seen_as_addresses() {
        for url in ["https://2130706433/", "https://0x7f.1/", "https://127.1/", "https://[::ffff:7f00:1]/"] {
            assert!(literal(&url.parse().unwrap()).is_some_and(|address| !is_public(address)), "{url}");
        }
    }
}
