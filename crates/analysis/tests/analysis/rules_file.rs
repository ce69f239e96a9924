//! Reading a rules file: what it means, and what is said about a bad one.

use std::time::Duration;

use tracebaton_analysis::Rules;
use tracebaton_analysis::settings::Interval;

const EXAMPLE: &str = r#"known_agents = ["intake", "extraction", "compliance"]

[[workflow]]
match = "loan-*"
edges = ["intake -> extraction", "extraction -> compliance"]
max_depth = 4
slow_handoff = "5s"

[[workflow.handoff]]
edge = "extraction -> compliance"
required = ["/income/period"]
schema = "figures.json"

[[workflow]]
max_depth = 2

[prices]
"small-*" = { input = 1, output = 2 }
"small-2" = { input = 0.5, output = 2, cache_read = 0.1 }
"#;

fn parse(text: &str, schema: &str) -> Result<Rules, String> {
    let read =
        |path: &str| if path == "figures.json" { Ok(schema.to_owned()) } else { Err("not found") };
    Rules::parse(text, read).map_err(|error| error.to_string())
}

#[test]
fn the_first_matching_table_applies() {
    for text in [EXAMPLE.to_owned(), format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"))] {
        let source = parse(&text, "\u{feff}{}").unwrap().source().clone();
        let rules = Rules::from_source(source).unwrap();
        let loan = rules.for_workflow("Loan-8841");
        assert_eq!((loan.max_depth, loan.max_rounds), (Some(4), 3));
        assert!(loan.allows("Intake", "extraction") && !loan.allows("extraction", "intake"));
        assert!(loan.contracts("extraction", "compliance").next().unwrap().schema.is_some());
        assert_eq!(rules.for_workflow("refund").max_depth, Some(2));
        assert_eq!(rules.price("small-1").unwrap().input, 1.0);
        assert_eq!(rules.price("small-2").unwrap().cache_read, Some(0.1));
        assert_eq!(rules.price("large"), None);
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_a_remedy() {
    let cases = [
        (
            "max_depth = 4",
            "max_dept = 4",
            "line 6: unknown key `max_dept`; did you mean `max_depth`?",
        ),
        (
            "max_depth = 4",
            "Max-Depth = 4",
            "line 6: unknown key `Max-Depth`; did you mean `max_depth`?",
        ),
        (
            "[[workflow.handoff]]",
            "[[workflow.handoffs]]",
            "line 9: unknown key `handoffs`; did you mean `handoff`?",
        ),
        ("max_depth = 4", "colour = 4", "line 6: unknown key `colour`; here it can be `match`, "),
        (
            "max_depth = 4",
            "max_depth = -4",
            "line 6: invalid value: integer `-4`, expected a whole number",
        ),
        (
            "\"5s\"",
            "5",
            "line 7: invalid type: integer `5`, expected a length of time with its unit",
        ),
        ("\"5s\"", "\"soon\"", "line 7: `soon` is not a length of time"),
        ("\"5s\"", "\"5s", "line 7: "),
        (
            "intake -> extraction",
            "intake => extraction",
            "line 5: `intake => extraction` is not an edge",
        ),
        (
            "intake -> extraction",
            "intake <-> extraction",
            "line 5: `intake <-> extraction` is not an edge",
        ),
        (
            "edge = \"extraction",
            "edge = \"extracton",
            "line 10: no agent `extracton` is declared; did you mean `extraction`?",
        ),
        (
            "/income/period",
            "income.period",
            "line 11: `income.period` is not a JSON Pointer; did you mean \"/income/period\"?",
        ),
        ("figures.json", "gone.json", "line 12: cannot read the schema `gone.json`: not found"),
        ("input = 1,", "input = -1,", "line 18: a price is"),
    ];
    for (good, bad, expected) in cases {
        let error = parse(&EXAMPLE.replacen(good, bad, 1), "{}").unwrap_err();
        assert!(error.starts_with(expected), "{bad}: {error}");
    }
}

#[test]
fn quotes_pasted_from_a_document_are_pointed_out() {
    let error = parse(&EXAMPLE.replace("\"5s\"", "“5s”"), "{}").unwrap_err();
    assert!(error.starts_with("line 7: ") && error.contains("straight quotes"), "{error}");
}

#[test]
fn a_schema_may_refer_only_to_itself() {
    assert!(parse(EXAMPLE, r##"{"$ref": "#/$defs/a", "$defs": {"a": {}}}"##).is_ok());
    for reference in ["https://schemas.example/a.json", "file:///a.json", "other.json"] {
        let error = parse(EXAMPLE, &format!(r#"{{"$ref": "{reference}"}}"#)).unwrap_err();
        assert!(error.contains("does not lead within the file"), "{error}");
    }
    assert!(parse(EXAMPLE, r#"{"type": "text"}"#).unwrap_err().contains("not a JSON Schema"));
}

#[test]
fn lengths_of_time_are_read_as_people_write_them() {
    let day = 86_400_000;
    let spellings = [
        ("500ms", 500),
        ("1.5s", 1500),
        ("5 Seconds", 5000),
        ("1h 30m", 5_400_000),
        ("7D", 7 * day),
        ("2y", 730 * day),
        ("PT15M", 900_000),
    ];
    for (text, millis) in spellings {
        let length: Interval = text.parse().unwrap();
        assert_eq!(length.0, Duration::from_millis(millis), "{text}");
        assert_eq!(length.to_string().parse(), Ok(length));
    }
    for text in ["", "15", "6M", "-5s", "5s ago"] {
        assert!(text.parse::<Interval>().is_err(), "{text}");
    }
}
