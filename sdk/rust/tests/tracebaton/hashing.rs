use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use tracebaton::{Bytes, HashForm, Payload, payload_sha256};

fn text<T: Payload + ?Sized>(payload: &T, form: HashForm) -> String {
    String::from_utf8(payload.canonical(form).unwrap()).unwrap()
}

#[test]
fn both_forms_match_the_vectors() {
    let file: Value =
        serde_json::from_str(include_str!("../../../../fixtures/hash-vectors.json")).unwrap();
    let mut left_out = Vec::new();
    for vector in file["vectors"].as_array().unwrap() {
        let name = vector["name"].as_str().unwrap();
        // The parser turns these two into floats before the SDK sees them.
        let floated = ["negative-zero-integer", "integer-beyond-64-bits"].contains(&name);
        let Ok(value) = serde_json::from_str::<Value>(vector["json"].as_str().unwrap()) else {
            left_out.push(name);
            continue;
        };
        if !vector["jcs"].is_null() {
            assert_eq!(payload_sha256(&value).unwrap(), vector["jcs"]["sha256"], "{name}");
        }
        if !floated {
            assert_eq!(
                text(&value, HashForm::PythonSorted),
                vector["python_sorted"]["text"],
                "{name}"
            );
        }
    }
    assert_eq!(left_out, ["lone-surrogate", "float-overflow", "nan", "infinity"]);
}

#[test]
fn large_integers_keep_every_digit() {
    assert_eq!(
        text(&[1u64 << 53, (1 << 53) + 1], HashForm::Jcs),
        "[9007199254740992,9007199254740993]"
    );
    assert_ne!(payload_sha256(&u128::MAX).unwrap(), payload_sha256(&(u128::MAX - 1)).unwrap());
}

#[test]
fn a_struct_hashes_as_the_json_that_it_sends() {
    #[derive(Serialize)]
    struct Figures {
        rate: f32,
        income: f64,
        by_year: BTreeMap<u32, bool>,
        note: &'static str,
        #[serde(flatten)]
        more: Value,
    }
    let by_year = BTreeMap::from([(9, true), (10, false)]);
    let figures = Figures {
        rate: 0.1,
        income: 96000.0,
        by_year,
        note: "old",
        more: json!({"note": "new", "a b": 1, "a": 2}),
    };
    let expected =
        r#"{"a":2,"a b":1,"by_year":{"10":false,"9":true},"income":96000,"note":"new","rate":0.1}"#;
    assert_eq!(text(&figures, HashForm::Jcs), expected);
    assert_eq!(text(&Bytes(&serde_json::to_vec(&figures).unwrap()), HashForm::Jcs), expected);
}

#[test]
fn floats_agree_with_another_implementation() {
    let mut bits = 0x9e37_79b9_7f4a_7c15_u64;
    for _ in 0..5000 {
        bits = bits.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let value = json!({"z": f64::from_bits(bits), "a": (bits >> 40) as f64 / 1000.0});
        assert_eq!(
            text(&value, HashForm::Jcs),
            serde_json_canonicalizer::to_string(&value).unwrap()
        );
        assert_eq!(
            serde_json::from_str::<Value>(&text(&value, HashForm::PythonSorted)).unwrap(),
            value
        );
    }
}
