//! Records a shrink in an image's configuration, where `docker history` and `docker inspect` show it.

use serde_json::{Map, Value, json};

const LABEL: &str = "kernpress.shrink";

/// `flags` are those of the shrink. A part of the configuration that has an unknown form is left as it is.
pub fn record(configuration: &mut Value, layer_count: usize, flags: &str) {
    let Some(top) = configuration.as_object_mut() else { return };
    let mut step = json!({
        "created_by": format!("kernpress shrink {flags}"),
        "comment": concat!("kernpress ", env!("CARGO_PKG_VERSION")),
        // The layers have changed where they are.
        "empty_layer": true,
    });
    // The present time would make each run's result another.
    if let Some(created) = top.get("created") {
        step["created"] = created.clone();
    }
    if let Some(history) = field(top, "history", json!([])).as_array_mut() {
        // A history has a step for each layer, or none at all.
        if history.is_empty() {
            history.resize(layer_count, json!({}));
        }
        history.push(step);
    }
    let settings = field(top, "config", json!({})).as_object_mut();
    if let Some(labels) = settings.and_then(|own| field(own, "Labels", json!({})).as_object_mut()) {
        labels.insert(LABEL.into(), flags.into());
    }
}

/// The value of a field, which becomes `empty` if it is missing or null.
fn field<'a>(object: &'a mut Map<String, Value>, name: &str, empty: Value) -> &'a mut Value {
    let value = object.entry(name).or_insert(Value::Null);
    if value.is_null() {
        *value = empty;
    }
    value
}
