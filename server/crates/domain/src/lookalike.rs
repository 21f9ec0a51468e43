//! Names and addresses that are made to pass for one that the holder already trusts.

use crate::address::Address;

/// Poisoned addresses copy the ends, which is all that a wallet app shows. Six digits match by chance
/// about once in five million.
const TELLING_DIGITS: usize = 6;
/// In a shorter name, one letter's difference is an ordinary difference.
const TELLING_LETTERS: usize = 5;

/// What a reader sees: letters that look the same become the same.
fn appearance(text: &str) -> String {
    let plain = |text: &str| unicode_security::skeleton(text).collect::<String>().to_lowercase();
    let letters: String = plain(&plain(text)).chars().filter(char::is_ascii_alphanumeric).collect();
    // A capital I passes for an l, so case can be ignored only if an i does too. An m comes out as rn, and is one letter.
    letters.replace('i', "l").replace("rn", "m")
}

fn host(site: &str) -> &str {
    site.split(':').next().unwrap_or(site)
}

/// The part of a host name that its owner registered, and that without its public suffix.
fn registered(site: &str) -> Option<(&str, &str)> {
    let is_name = site.bytes().any(|byte| byte.is_ascii_alphabetic()) && !site.starts_with('[');
    let domain = psl::domain_str(host(site)).filter(|_| is_name)?;
    Some((domain, domain.split('.').next()?))
}

/// How a site with letters from beyond ASCII is displayed elsewhere.
pub fn disguise(site: &str) -> Option<String> {
    Some(idna::domain_to_unicode(host(site)).0).filter(|shown| !shown.is_ascii())
}

pub fn site_imitates(site: &str, trusted: &str) -> bool {
    let Some(((domain, name), (trusted_domain, trusted_name))) = registered(site).zip(registered(trusted))
    else {
        return false;
    };
    let seen = |text: &str| appearance(&idna::domain_to_unicode(text).0);
    let (name, trusted_name) = (seen(name), seen(trusted_name));
    let is_long = trusted_name.len() >= TELLING_LETTERS;
    let has_typo = is_long && strsim::damerau_levenshtein(&name, &trusted_name) <= 1;
    let is_embedded = is_long && seen(host(site)).contains(&seen(trusted_domain));
    domain != trusted_domain && !name.is_empty() && (name == trusted_name || has_typo || is_embedded)
}

/// A merchant chooses its own name, so it may take another merchant's, or a site's.
pub fn name_imitates(name: &str, trusted: &str) -> bool {
    let name = appearance(name);
    let trusted_domain = registered(trusted).map(|(domain, _)| domain);
    !name.is_empty() && [trusted].into_iter().chain(trusted_domain).any(|trusted| appearance(trusted) == name)
}

pub fn address_imitates(address: Address, trusted: Address) -> bool {
    let [ours, theirs] =
        [address, trusted].map(|each| each.key().split_off(each.prefix_length()).to_lowercase());
    let is_same = |(a, b): &(u8, u8)| a == b;
    let start = ours.bytes().zip(theirs.bytes()).take_while(is_same).count();
    let end = ours.bytes().rev().zip(theirs.bytes().rev()).take_while(is_same).count();
    address != trusted && start.min(end) >= 2 && start + end >= TELLING_DIGITS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_imitates_by_typo_lookalike_letter_suffix_or_embedding() {
        for site in [
            "api.exarnple.com",
            "examp1e.com",
            "exmaple.com:8443",
            "example.co",
            "xn--xample-2of.com",
            "example.com.pay.io",
            "example-com.io",
        ] {
            assert!(site_imitates(site, "api.example.com"), "{site}");
        }
        for site in
            ["example.com", "cdn.example.com:8443", "sample.org", "127.0.0.1:80", "localhost", "[::1]:80"]
        {
            assert!(!site_imitates(site, "api.example.com"), "{site}");
        }
        assert!(!site_imitates("127.0.0.1", "10.0.0.1") && !site_imitates("bbc.com", "abc.com"));
        assert!(!site_imitates("tides.github.io", "weather.github.io"));
        assert_eq!(disguise("xn--xample-2of.com").as_deref(), Some("\u{435}xample.com"));
        assert_eq!(disguise("example.com"), None);
    }

    #[test]
    fn a_merchant_imitates_another_or_a_site() {
        assert!(
            name_imitates("Tide  tab1es", "Tide Tables") && name_imitates("Example.com", "api.example.com")
        );
        assert!(!name_imitates("Tide charts", "Tide Tables") && !name_imitates("商店", "市场"));
    }

    #[test]
    fn an_address_imitates_by_its_ends() {
        let address = |start, end| format!("0x{start}{}{end}", "0".repeat(32)).parse().unwrap();
        let trusted = "0x70997970C51812dc3A010C7d01b50e0d17dc79C8".parse().unwrap();
        assert!(
            address_imitates(address("7099", "79c8"), trusted)
                && address_imitates(address("70aa", "79c8"), trusted)
        );
        assert!(!address_imitates(address("70aa", "aac8"), trusted) && !address_imitates(trusted, trusted));
    }
}
