//! Integers that are written as `3.0` or `1e2`, which glTF allows and Bevy's loader does not.

use serde_json::Value;

/// The properties that hold an integer, or lists or maps of them.
const KEYS: &str = "attributes buffer bufferView byteLength byteOffset byteStride camera children \
    componentType count index indices input inverseBindMatrices joints light magFilter material \
    mesh minFilter mode node nodes output sampler scene skeleton skin source target targets \
    texCoord variants wrapS wrapT";

/// Rewrites them as plain integers, and leaves every other number as it is spelled.
pub fn respell(json: &mut Value, is_integer: bool) {
    match json {
        Value::Number(number) if is_integer && number.is_f64() => {
            let whole = number.as_f64().filter(|&own| f64::from(own as u32) == own);
            *number = whole.map_or(number.clone(), |own| (own as u32).into());
        }
        Value::Array(items) => items.iter_mut().for_each(|item| respell(item, is_integer)),
        Value::Object(properties) => {
            for (key, value) in properties.iter_mut().filter(|(key, _)| *key != "extras") {
                // The names of attributes start with a capital or an underscore.
                let is_attribute = is_integer && !key.starts_with(char::is_lowercase);
                respell(value, is_attribute || KEYS.split(' ').any(|own| own == key));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_integers_are_respelled() {
        let text = r#"{"nodes":[{"children":[1.0,2e1],"scale":[1.0],"extras":{"mesh":1.0}}],"targets":[{"_A":3.0}],"count":1.5}"#;
        let mut json = serde_json::from_str(text).unwrap();
        respell(&mut json, false);
        assert_eq!(json.to_string(), text.replace("1.0,2e1", "1,20").replace("3.0", "3"));
    }
}
