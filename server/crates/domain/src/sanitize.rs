//! Makes other people's text safe to show to a model or a person.

use std::borrow::Cow;

use serde_json::Value;

/// Control, zero-width and direction-changing characters, which can hide or reorder what a reader sees.
fn is_hidden(c: char) -> bool {
    match c {
        ' '..='~' | '\n' | '\t' => false,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' => true,
        '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' => true,
        '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' => true,
        '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}' => true,
        _ => c.is_control(),
    }
}

/// Strips hidden characters and keeps at most `max_chars`, ending in `…` where it cut.
pub fn text(input: &str, max_chars: usize) -> Cow<'_, str> {
    if input.len() <= max_chars && !input.contains(is_hidden) {
        return Cow::Borrowed(input);
    }
    let mut visible = input.chars().filter(|c| !is_hidden(*c));
    let mut kept: String = visible.by_ref().take(max_chars).collect();
    if visible.next().is_some() && kept.pop().is_some() {
        kept.push('…');
    }
    Cow::Owned(kept)
}

/// As [`text`], on one line, for names and labels.
pub fn line(input: &str, max_chars: usize) -> String {
    text(input, max_chars).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A [`line`], unless nothing is left of it.
pub fn name(input: &str, max_chars: usize) -> Option<String> {
    Some(line(input, max_chars)).filter(|name| !name.is_empty())
}

/// Cleans every string value in place. Keys are left alone: they are always ours.
pub fn json(value: &mut Value, max_chars: usize) {
    match value {
        Value::String(string) => {
            if let Cow::Owned(clean) = text(string, max_chars) {
                *string = clean;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| json(item, max_chars)),
        Value::Object(fields) => fields.values_mut().for_each(|field| json(field, max_chars)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn hidden_characters_go_and_layout_stays() {
        let tricky = "pay\u{200b}\u{202e}pal\u{0}\u{1b}\u{e0041}\r\n\tcafé 🙂";
        assert_eq!(text(tricky, 100), "paypal\n\tcafé 🙂");
        assert_eq!(line(tricky, 100), "paypal café 🙂");
        assert_eq!(text("abcdef", 4), "abc…");
        assert_eq!(text("éééé", 4), "éééé");
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]

        #[test]
        fn the_result_is_clean_capped_and_stable(chars: Vec<char>, cap in 0usize..60) {
            let input: String = chars.into_iter().collect();
            let once = text(&input, cap);
            prop_assert!(once.chars().count() <= cap);
            prop_assert!(!once.contains(is_hidden));
            prop_assert_eq!(text(&once, cap), once.clone());
        }
    }
}
