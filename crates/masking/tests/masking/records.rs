use std::sync::Arc;

use tracebaton_model::{
    Attributes, Emitter, Event, Link, Log, Record, Span, SpanId, Text, TraceId, Value, Withheld,
};

use crate::{kinds, masker};

fn span(emitter: &Arc<Emitter>, attributes: Attributes) -> Span {
    let ids = (TraceId::from_bytes(&[1; 16]).unwrap(), SpanId::from_bytes(&[1; 8]).unwrap());
    Span { attributes, ..Span::new(ids.0, ids.1, emitter.clone()) }
}

fn masked(settings: &str, attributes: Vec<(&str, Value)>) -> Vec<String> {
    let mut records = [span(&Arc::default(), attributes.into_iter().collect()).into()];
    masker(settings).mask(&mut records);
    records[0].attributes().iter().map(|(_, value)| kinds(&value.to_string())).collect()
}

#[test]
fn every_field_is_masked() {
    const EMAIL: &str = "ana@example.com";
    let text = || Text::from(EMAIL);
    let attributes = || {
        let nested = Value::Array(vec![Value::Map([(EMAIL, EMAIL)].into_iter().collect())]);
        [(EMAIL, Value::from(EMAIL)), ("nested", nested)].into_iter().collect::<Attributes>()
    };
    let emitter = Arc::new(Emitter {
        resource: attributes(),
        resource_schema_url: text(),
        scope_name: text(),
        scope_version: text(),
        scope_attributes: attributes(),
        scope_schema_url: text(),
        ..Emitter::default()
    });
    let mut span = Span { name: text(), trace_state: text(), ..span(&emitter, attributes()) };
    span.status.message = EMAIL.into();
    span.events.push(Event { name: text(), attributes: attributes(), ..Event::default() });
    span.links.push(Link { trace_state: text(), attributes: attributes(), ..Link::default() });
    let log = Log {
        severity_text: text(),
        event_name: text(),
        body: EMAIL.into(),
        attributes: attributes(),
        ..Log::new(emitter)
    };
    let mut records: [Record; 2] = [span.into(), log.into()];
    masker("").mask(&mut records);

    assert!(!format!("{records:?}").contains("example.com"), "{records:#?}");
    assert!(Arc::ptr_eq(records[0].emitter(), records[1].emitter()));
    let once = records.clone();
    masker("").mask(&mut records);
    assert_eq!(records, once);
}

#[test]
fn an_attributes_key_says_what_its_value_is() {
    let cases = [
        ("db.password", "a b".into(), "[secret]"),
        (
            "http.request.header.authorization",
            Value::Array(vec!["Basic YTpi".into()]),
            r#"["[secret]"]"#,
        ),
        ("header", Value::Array(vec!["cookie".into(), "id=7".into()]), r#"["cookie","[secret]"]"#),
        (
            "headers",
            Value::Array(["a", "b", "x-api-key", "9f8e7d6c5b4a39281706"].map(Into::into).into()),
            r#"["a","b","x-api-key","[secret]"]"#,
        ),
        ("fields", Value::Array(vec!["secret".into(), "name".into()]), r#"["secret","name"]"#),
        ("user.phone", Value::Int(4155550123), "[phone]"),
        ("value", Value::Int(4111111111111111), "[card]"),
        ("card.pin", Value::Int(1234), "[secret]"),
        ("client.address", "203.0.113.7".into(), "[ip]"),
        ("server.address", "203.0.113.7".into(), "203.0.113.7"),
        ("gen_ai.usage.input_tokens", Value::Int(4155550123), "4155550123"),
        ("parent.span_id", "4111111111111111".into(), "4111111111111111"),
        ("time_to_first_token", Value::Double(0.25), "0.25"),
    ];
    for (key, value, expected) in cases {
        assert_eq!(masked("", vec![(key, value)]), [expected], "{key}");
    }
}

#[test]
fn text_within_bytes_is_masked() {
    let bytes = Value::Bytes(b"\xff ana@example.com \xfe".as_slice().into());
    let mut records = [span(&Arc::default(), [("raw", bytes)].into_iter().collect()).into()];
    masker("").mask(&mut records);
    let Some(Value::Bytes(bytes)) = records[0].attributes().get("raw") else { panic!() };
    assert!(bytes.starts_with(b"\xff [email:") && bytes.ends_with(b"] \xfe"));
}

#[test]
fn content_can_be_left_out_and_masking_turned_off() {
    let attributes =
        || vec![("input.value", "hello".into()), ("user.id", "ana@example.com".into())];
    assert_eq!(
        masked("store_content = false", attributes()),
        [Withheld::NotStored.label(), "[email]"]
    );
    assert_eq!(masked("enabled = false", attributes()), ["hello", "ana@example.com"]);
}
