//! JSON that is read in bounded memory, and edited in place.

use super::limits::{MAX_JSON_VALUES, MAX_ROWS};
use super::splice::{self, Splice};
use crate::base::error::{Error, ErrorKind, Result, fail};
use crate::base::text::decode_text;
use serde::Deserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

/// Parses a small document.
pub fn parse(text: &[u8]) -> Result<Value> {
    // Each value takes memory, and follows one of these.
    if text.iter().filter(|byte| b",:[".contains(byte)).count() > MAX_JSON_VALUES {
        fail!(Limit, "it has more than {MAX_JSON_VALUES} values");
    }
    serde_json::from_slice(&decode_text(text)).map_err(|error| Error::new(ErrorKind::Damaged, error))
}

/// A value that is still text, within its document.
#[derive(Debug, Clone, Copy)]
pub struct Raw<'a> {
    document: &'a [u8],
    text: &'a str,
}

/// The fields of an object, in their order.
pub struct Fields<'a>(Vec<(Raw<'a>, Raw<'a>)>);

impl<'a> Raw<'a> {
    pub fn new(document: &'a [u8]) -> Option<Self> {
        Some(Self { document, text: serde_json::from_slice::<&RawValue>(document).ok()?.get() })
    }

    pub fn range(self) -> Range<usize> {
        let start = self.text.as_ptr().addr() - self.document.as_ptr().addr();
        start..start + self.text.len()
    }

    /// The place of a string's text, without its quotes.
    pub fn string_range(self) -> Option<Range<usize>> {
        self.text.starts_with('"').then(|| self.range().start + 1..self.range().end - 1)
    }

    pub fn string(self) -> Option<String> {
        serde_json::from_str(self.text).ok()
    }

    pub fn is_null(self) -> bool {
        self.text == "null"
    }

    fn parts(self) -> Option<Vec<Self>> {
        let parts = serde_json::Deserializer::from_str(self.text).deserialize_any(Parts).ok()?;
        Some(parts.into_iter().map(|part| Self { text: part.get(), ..self }).collect())
    }

    /// It is `None` if this is no list, or one with more than `MAX_ROWS` items.
    pub fn items(self) -> Option<Vec<Self>> {
        self.text.starts_with('[').then(|| self.parts())?
    }

    /// The same for an object.
    pub fn fields(self) -> Option<Fields<'a>> {
        let parts = self.text.starts_with('{').then(|| self.parts())??;
        Some(Fields(parts.chunks(2).map(|pair| (pair[0], pair[1])).collect()))
    }
}

impl<'a> Fields<'a> {
    pub fn get(&self, name: &str) -> Option<Raw<'a>> {
        self.0.iter().rfind(|(key, _)| key.string().is_some_and(|key| key == name)).map(|&(_, value)| value)
    }
}

/// Collects the items of a list, or the keys and values of an object in turn.
struct Parts;

impl<'de> Visitor<'de> for Parts {
    type Value = Vec<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a list or an object with at most {MAX_ROWS} parts")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> std::result::Result<Self::Value, A::Error> {
        self.collect(std::iter::from_fn(|| list.next_element().transpose()).map(|item| item.map(|own| [own])))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> std::result::Result<Self::Value, A::Error> {
        self.collect(
            std::iter::from_fn(|| object.next_entry().transpose()).map(|field| field.map(<[_; 2]>::from)),
        )
    }
}

impl Parts {
    fn collect<'de, E: de::Error, const N: usize>(
        self,
        groups: impl Iterator<Item = std::result::Result<[&'de RawValue; N], E>>,
    ) -> std::result::Result<Vec<&'de RawValue>, E> {
        let mut parts = Vec::new();
        for group in groups {
            parts.extend(group?);
            if parts.len() > MAX_ROWS {
                return Err(E::invalid_length(parts.len(), &self));
            }
        }
        Ok(parts)
    }
}

/// The text of `new`, in which all that is as in the `old` document keeps its spelling, order and white space.
pub fn rewritten(old: &[u8], new: &Value) -> Vec<u8> {
    let text = decode_text(old);
    let Some(top) = Raw::new(&text) else { return new.to_string().into_bytes() };
    let mut splices = Vec::new();
    compare(top, new, &mut splices);
    if splices.iter().all(|splice| splice.range.is_empty() && splice.text.is_empty()) {
        return old.into();
    }
    [old.strip_suffix(&text[..]).unwrap_or_default(), &splice::apply(&text, splices)].concat()
}

fn compare(old: Raw, new: &Value, splices: &mut Vec<Splice>) {
    let is_same =
        |old: Raw, new: &Value| serde_json::from_str::<Value>(old.text).is_ok_and(|old| old == *new);
    match (new, old.items(), old.fields()) {
        (Value::Array(new), Some(items), _) if items.len() <= new.len() => {
            items.iter().zip(new).for_each(|(&old, new)| compare(old, new, splices));
            return splices.push(appending(
                old,
                items.last(),
                new[items.len()..].iter().map(Value::to_string),
            ));
        }
        (Value::Array(new), Some(items), _) => {
            let mut left = new.iter().peekable();
            let is_removed = |old: Raw| (old.range(), left.next_if(|new| is_same(old, new)).is_none());
            let items = Vec::from_iter(items.into_iter().map(is_removed));
            if left.peek().is_none() {
                return splices.extend(splice::removals(&items));
            }
        }
        (Value::Object(new), _, Some(Fields(fields))) => {
            let name = |key: Raw| key.string().unwrap_or_default();
            // Of a key that occurs twice, the last counts.
            let values = BTreeMap::from_iter(fields.iter().map(|&(key, value)| (name(key), value)));
            if new.keys().all(|key| values.contains_key(key)) {
                new.iter().for_each(|(key, new)| compare(values[key], new, splices));
                let item = |&(key, value): &(Raw, Raw)| {
                    (key.range().start..value.range().end, !new.contains_key(&name(key)))
                };
                return splices.extend(splice::removals(&Vec::from_iter(fields.iter().map(item))));
            }
            if values.keys().all(|key| new.contains_key(key)) {
                values.iter().for_each(|(key, &old)| compare(old, &new[key], splices));
                let added = new.iter().filter(|(key, _)| !values.contains_key(*key));
                let added = added.map(|(key, value)| format!("{}:{value}", Value::from(key.as_str())));
                return splices.push(appending(old, fields.last().map(|(_, value)| value), added));
            }
        }
        _ if is_same(old, new) => return,
        _ => {}
    }
    splices.push(Splice { range: old.range(), text: new.to_string() });
}

/// Puts more `parts` after the `last` one of a list or an object.
fn appending(whole: Raw, last: Option<&Raw>, parts: impl Iterator<Item = String>) -> Splice {
    let at = last.map_or(whole.range().start + 1, |last| last.range().end);
    let after_last = last.map(|_| String::new());
    Splice { range: at..at, text: Vec::from_iter(after_last.into_iter().chain(parts)).join(",") }
}

#[test]
fn new_items_and_fields_come_last() {
    let old = "{ \"z\": 1.10, \"list\": [ 1.0 ], \"none\": [], \"object\": { } }";
    let mut new = parse(old.as_bytes()).unwrap();
    for list in ["list", "none"] {
        new[list].as_array_mut().unwrap().extend([2.into(), 3.into()]);
    }
    new["object"]["\""] = 4.into();
    new["a"] = 5.into();
    assert_eq!(
        String::from_utf8(rewritten(old.as_bytes(), &new)).unwrap(),
        r#"{ "z": 1.10, "list": [ 1.0,2,3 ], "none": [2,3], "object": {"\"":4 },"a":5 }"#
    );
}

#[test]
fn only_the_values_that_differ_are_written_anew() {
    let old = "\u{feff}{ \"z\": 12345678901234567890123, \"a\": [1.10, \"x\" , 3],\n \"gone\": 1, \"s\": \"\\u00e9\" }\n";
    let mut new = parse(old.as_bytes()).unwrap();
    assert_eq!(rewritten(old.as_bytes(), &new), old.as_bytes());
    new["a"].as_array_mut().unwrap().remove(1);
    new.as_object_mut().unwrap().remove("gone");
    assert_eq!(
        String::from_utf8(rewritten(old.as_bytes(), &new)).unwrap(),
        "\u{feff}{ \"z\": 12345678901234567890123, \"a\": [1.10, 3],\n \"s\": \"\\u00e9\" }\n"
    );
    for changed in [serde_json::json!([]), serde_json::json!([3, 4]), serde_json::json!({"k": null})] {
        new["a"] = changed;
        assert_eq!(parse(&rewritten(old.as_bytes(), &new)).unwrap(), new);
    }
}
