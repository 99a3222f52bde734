//! Language tags, compared the way people mean them.

mod script;

pub use script::{Script, chinese_spellings, serbian_spelling};

use crate::{Result, fail, ids::is_url_safe, text::excerpt};

/// ISO's bibliographic codes, which Matroska uses, and where Whisper or YouTube differ from ISO.
const ALIASES: &str = "alb:sq arm:hy baq:eu bur:my chi:zh cmn:zh cze:cs dut:nl fil:tl fre:fr geo:ka ger:de \
    gre:el ice:is in:id iw:he jav:jw jv:jw mac:mk mao:mi may:ms nb:no nob:no per:fa rum:ro scc:sr scr:hr slo:sk \
    tib:bo wel:cy";

/// The language alone, in lower case: `en` for `en-US`, `EN_gb`, `eng` and `English`.
pub fn primary(tag: &str) -> String {
    let first = tag
        .split(['-', '_'])
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let aliases = ALIASES
        .split_whitespace()
        .filter_map(|pair| pair.split_once(':'));
    let mut aliases = aliases.chain(names().map(|(code, name)| (name, code)));
    let alias = aliases
        .find(|(alias, _)| *alias == first)
        .map(|(_, short)| short);
    let short = alias.or_else(|| isolang::Language::from_639_3(&first)?.to_639_1());
    short.map_or(first, str::to_owned)
}

/// Stricter than [`is_tag`], which any short word passes.
pub fn is_known(tag: &str) -> bool {
    let code = primary(tag);
    is_tag(tag) && (name(&code) != code || isolang::Language::from_639_1(&code).is_some())
}

/// Adds the script to a bare tag, if the name of its track or file gives one.
pub fn with_script_from(name: &str, tag: String) -> String {
    let says =
        |words: &[&str], marks: &[char]| crate::text::has_word(name, words) || name.contains(marks);
    let script = match tag.as_str() {
        "zh" if says(
            &["traditional", "hant", "cht", "zht", "zt", "tc", "big5"],
            &['繁', '體'],
        ) =>
        {
            "Hant"
        }
        "zh" if says(
            &["simplified", "hans", "chs", "zhs", "sc", "gb"],
            &['简', '簡'],
        ) =>
        {
            "Hans"
        }
        "sr" if says(&["cyrillic", "cyrl", "ћирилица"], &[]) => "Cyrl",
        "sr" if says(&["latin", "latn", "latinica"], &[]) => "Latn",
        _ => return tag,
    };
    format!("{tag}-{script}")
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
            fail!(
                InvalidArgument,
                "{field} must be a language tag such as en or pt-BR, not {tag:?}."
            )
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

/// Whisper's languages, each code followed by its English name.
const NAMES: &str = "af afrikaans,am amharic,ar arabic,as assamese,az azerbaijani,ba bashkir,be belarusian,bg bulgarian,\
    bn bengali,bo tibetan,br breton,bs bosnian,ca catalan,cs czech,cy welsh,da danish,de german,el greek,en english,\
    es spanish,et estonian,eu basque,fa persian,fi finnish,fo faroese,fr french,gl galician,gu gujarati,ha hausa,\
    haw hawaiian,he hebrew,hi hindi,hr croatian,ht haitian creole,hu hungarian,hy armenian,id indonesian,is icelandic,\
    it italian,ja japanese,jw javanese,ka georgian,kk kazakh,km khmer,kn kannada,ko korean,la latin,lb luxembourgish,\
    ln lingala,lo lao,lt lithuanian,lv latvian,mg malagasy,mi maori,mk macedonian,ml malayalam,mn mongolian,mr marathi,\
    ms malay,mt maltese,my myanmar,ne nepali,nl dutch,nn nynorsk,no norwegian,oc occitan,pa punjabi,pl polish,ps pashto,\
    pt portuguese,ro romanian,ru russian,sa sanskrit,sd sindhi,si sinhala,sk slovak,sl slovenian,sn shona,so somali,\
    sq albanian,sr serbian,su sundanese,sv swedish,sw swahili,ta tamil,te telugu,tg tajik,th thai,tk turkmen,tl tagalog,\
    tr turkish,tt tatar,uk ukrainian,ur urdu,uz uzbek,vi vietnamese,yi yiddish,yo yoruba,yue cantonese,zh chinese";

/// `german` for `de`. An unknown code stands for itself.
pub fn name(code: &str) -> &str {
    names()
        .find(|(known, _)| *known == code)
        .map_or(code, |(_, name)| name)
}

fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    NAMES.split(',').filter_map(|pair| pair.split_once(' '))
}
