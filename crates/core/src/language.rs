//! Language tags, compared the way people mean them.

use crate::{Result, fail, ids::is_url_safe, text::excerpt};

/// Codes that containers, file names and YouTube use for a language that has a shorter one.
const ALIASES: &str = "ara:ar ben:bn bul:bg cat:ca ces:cs chi:zh cze:cs dan:da deu:de dut:nl \
    ell:el eng:en english:en est:et fas:fa fil:tl fin:fi fra:fr fre:fr french:fr ger:de german:de \
    gre:el heb:he hin:hi hrv:hr hun:hu in:id ind:id ita:it italian:it iw:he jpn:ja jv:jw kor:ko \
    lav:lv lit:lt may:ms msa:ms nb:no nld:nl nob:no nor:no per:fa pol:pl por:pt portuguese:pt \
    ron:ro rum:ro rus:ru slk:sk slo:sk slv:sl spa:es spanish:es srp:sr swe:sv tam:ta tel:te \
    tha:th tur:tr ukr:uk urd:ur vie:vi zho:zh";

/// The language alone, in lower case: `en` for `en-US`, `EN_gb` and `eng`.
pub fn primary(tag: &str) -> String {
    let first = tag.split(['-', '_']).next().unwrap_or_default().to_ascii_lowercase();
    let mut aliases = ALIASES.split_whitespace().filter_map(|pair| pair.split_once(':'));
    aliases.find(|(alias, _)| *alias == first).map_or(first, |(_, short)| short.to_owned())
}

pub fn same(one: &str, other: &str) -> bool {
    primary(one) == primary(other)
}

pub fn is_tag(text: &str) -> bool {
    let primary = primary(text);
    (2..=3).contains(&primary.len())
        && primary.bytes().all(|byte| byte.is_ascii_lowercase())
        && text.len() <= 40
        && is_url_safe(text)
}

/// A caller's language. `auto` and the empty string leave the choice to us.
pub fn from_argument(field: &str, tag: Option<&str>) -> Result<Option<String>> {
    match tag.map(str::trim) {
        None | Some("") => Ok(None),
        Some(tag) if tag.eq_ignore_ascii_case("auto") => Ok(None),
        Some(tag) if is_tag(tag) => Ok(Some(tag.replace('_', "-"))),
        Some(tag) => {
            let tag = excerpt(tag, 40);
            fail!(InvalidArgument, "{field} must be a language tag such as en or pt-BR, not {tag:?}.")
        }
    }
}

/// The tag with its language in the short form: `pt-BR` for `POR_BR`.
pub fn tidy(tag: &str) -> String {
    match tag.split_once(['-', '_']) {
        Some((_, region)) => format!("{}-{region}", primary(tag)),
        None => primary(tag),
    }
}
