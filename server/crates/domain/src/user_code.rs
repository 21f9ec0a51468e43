//! The short code that a consent page shows and a holder types, such as `BCDF-2345`.

use std::{fmt, str::FromStr};

/// No vowels, so no words; no O, I, 0 or 1, so nothing to mistake.
const LETTERS: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";
const DIGITS: &[u8] = b"23456789";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserCode(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("A code is four letters and four digits, like ABCD-1234.")]
pub struct BadUserCode;

impl UserCode {
    pub fn new(entropy: [u8; 8]) -> Self {
        let mut rest = u64::from_le_bytes(entropy);
        let mut pick = |alphabet: &[u8]| {
            let index = rest % alphabet.len() as u64;
            rest /= alphabet.len() as u64;
            alphabet.get(index as usize).copied().map(char::from)
        };
        let letters: String = (0..4).filter_map(|_| pick(LETTERS)).collect();
        let digits: String = (0..4).filter_map(|_| pick(DIGITS)).collect();
        Self(format!("{letters}-{digits}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for UserCode {
    type Err = BadUserCode;

    fn from_str(text: &str) -> Result<Self, BadUserCode> {
        let typed: String = text.chars().filter(|c| c.is_alphanumeric()).collect();
        let (letters, digits) = typed.split_at_checked(4).ok_or(BadUserCode)?;
        let well_formed = letters.bytes().all(|byte| byte.is_ascii_alphabetic())
            && digits.len() == 4
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        well_formed.then(|| Self(format!("{}-{digits}", letters.to_ascii_uppercase()))).ok_or(BadUserCode)
    }
}

impl fmt::Display for UserCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spaces_and_dashes_are_forgiven() {
        for typed in ["BCDF-2345", "bcdf2345", " bcdf 2345\n", "BCDF–2345", "b c d f - 2 3 4 5"] {
            assert_eq!(typed.parse::<UserCode>().unwrap().as_str(), "BCDF-2345", "{typed:?}");
        }
        for typed in ["", "BCDF-234", "BCDF-23456", "2345-BCDF", "BCÉ-2345", "BCDÉ-2345"] {
            assert_eq!(typed.parse::<UserCode>(), Err(BadUserCode), "{typed:?}");
        }
    }

    #[test]
    fn a_new_code_reads_back() {
        let code = UserCode::new([0xff; 8]);
        assert_eq!(code.as_str().parse(), Ok(code));
    }
}
