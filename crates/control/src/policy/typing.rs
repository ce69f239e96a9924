//! Gives each `context.arguments.NAME` the type that its policy uses it as.
//!
//! Cedar validates only what a schema declares, and nobody wants to declare every tool's arguments.
//! So each use becomes an attribute of its own, a slot, whose type comes from what is done with it.
//! The policy then validates strictly, and a call whose argument has another type leaves the slot
//! empty, which is an evaluation error and so a denial: `"20000"` cannot slip past `== 20000`.
//!
//! It works on Cedar's JSON form of a policy, where an expression is `{operator: operands}`.

use foldhash::HashMap;
use serde_json::{Value, json};
use tracebaton_model::Text;

use super::slot::{Kind, Slot};

/// The slots of a set of policies, each with its number.
#[derive(Default)]
pub(super) struct Typing {
    pub slots: HashMap<Slot, usize>,
    /// Those of the policy that was typed last.
    pub used: Vec<usize>,
}

/// The name of a slot's attribute in the context. It is unlike any word, so that Cedar never
/// suggests it.
pub(super) fn attribute(slot: usize) -> String {
    format!("{slot:#>20}")
}

impl Typing {
    pub fn policy(&mut self, policy: &mut Value) -> Result<(), String> {
        self.used.clear();
        let mut conditions = policy["conditions"].as_array_mut().into_iter().flatten();
        conditions.try_for_each(|it| self.expression(&mut it["body"], Some(Kind::Bool)))
    }

    fn expression(&mut self, expression: &mut Value, wanted: Option<Kind>) -> Result<(), String> {
        let slot = match (argument(expression), asked_for(expression)) {
            (Some(path), _) => match wanted.filter(|_| !path.is_empty()) {
                Some(kind) => Slot { path, kind },
                None => {
                    let name = ["context.arguments".into()].into_iter().chain(path);
                    return Err(format!(
                        "`{}` has no type here; compare one argument with a value",
                        name.collect::<Vec<Text>>().join(".")
                    ));
                }
            },
            (None, Some(path)) => Slot { path, kind: Kind::Presence },
            (None, None) => return self.operands(expression, wanted),
        };
        let count = self.slots.len();
        let number = *self.slots.entry(slot).or_insert(count);
        self.used.push(number);
        *expression = json!({".": {"left": {"Var": "context"}, "attr": attribute(number)}});
        Ok(())
    }

    fn operands(&mut self, expression: &mut Value, wanted: Option<Kind>) -> Result<(), String> {
        let Some((operator, operands)) =
            expression.as_object_mut().and_then(|it| it.iter_mut().next())
        else {
            return Ok(());
        };
        let kinds = operand_kinds(operator, operands, wanted);
        let kind = |name: &str| {
            let found = kinds.iter().find(|(operand, _)| [name, "*"].contains(operand));
            found.and_then(|(_, kind)| kind.clone())
        };
        match operands {
            _ if operator == "Value" => Ok(()),
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .try_for_each(|(at, item)| self.expression(item, kind(&at.to_string()))),
            Value::Object(named) => {
                named.iter_mut().try_for_each(|(name, it)| self.expression(it, kind(name)))
            }
            _ => Ok(()),
        }
    }
}

/// The types of an operator's operands, by name or position. `*` stands for all the others.
fn operand_kinds(
    operator: &str,
    operands: &Value,
    wanted: Option<Kind>,
) -> Vec<(&'static str, Option<Kind>)> {
    let (left, right) = (&operands["left"], &operands["right"]);
    let all = |kind| vec![("*", Some(kind))];
    let sides = |left, right| vec![("left", Some(left)), ("right", Some(right))];
    let set = |kind| Kind::Set(Box::new(kind));
    let either = || kind_of(left).or_else(|| kind_of(right));
    let item = |it: Option<Kind>| match it {
        Some(Kind::Set(kind)) => Some(*kind),
        _ => None,
    };
    match operator {
        "!" | "&&" | "||" => all(Kind::Bool),
        "neg" | "+" | "-" | "*" => all(Kind::Whole),
        "like" => vec![("left", Some(Kind::Text))],
        "==" | "!=" => all(either().unwrap_or(Kind::Scalar)),
        "<" | "<=" | ">" | ">=" => match either() {
            Some(kind @ Kind::Extension(_)) => all(kind),
            // Rounding is exact only against a whole number.
            None => all(Kind::Whole),
            Some(_) if matches!(operator, ">" | "<=") => sides(Kind::Ceiling, Kind::Floor),
            Some(_) => sides(Kind::Floor, Kind::Ceiling),
        },
        "contains" => {
            let kind = item(kind_of(left)).or_else(|| kind_of(right)).unwrap_or(Kind::Scalar);
            sides(set(kind.clone()), kind)
        }
        "containsAll" | "containsAny" => all(either().unwrap_or(set(Kind::Scalar))),
        "isEmpty" => all(set(Kind::Presence)),
        "Set" => vec![("*", item(wanted))],
        "if-then-else" => vec![("if", Some(Kind::Bool)), ("*", wanted)],
        "lessThan" | "lessThanOrEqual" | "greaterThan" | "greaterThanOrEqual" => {
            all(Kind::Extension("decimal"))
        }
        "isIpv4" | "isIpv6" | "isLoopback" | "isMulticast" | "isInRange" => {
            all(Kind::Extension("ip"))
        }
        "durationSince" | "toDate" | "toTime" => all(Kind::Extension("datetime")),
        "offset" => {
            vec![("0", Some(Kind::Extension("datetime"))), ("1", Some(Kind::Extension("duration")))]
        }
        _ => Vec::new(),
    }
}

/// The type of an expression, where it can be told without knowing any argument's.
fn kind_of(expression: &Value) -> Option<Kind> {
    let (operator, operands) = expression.as_object()?.iter().next()?;
    Some(match (operator.as_str(), operands) {
        ("Value", Value::Bool(_)) => Kind::Bool,
        ("Value", Value::String(_)) => Kind::Text,
        ("Value", Value::Number(_)) | ("neg" | "+" | "-" | "*", _) => Kind::Number,
        ("Set", Value::Array(items)) => Kind::Set(items.iter().find_map(kind_of)?.into()),
        ("if-then-else", _) => kind_of(&operands["then"]).or_else(|| kind_of(&operands["else"]))?,
        ("decimal", _) => Kind::Extension("decimal"),
        ("ip", _) => Kind::Extension("ip"),
        ("datetime" | "offset" | "toDate", _) => Kind::Extension("datetime"),
        ("duration" | "durationSince" | "toTime", _) => Kind::Extension("duration"),
        (".", _) if operands["left"]["Var"] == "context" => match operands["attr"].as_str()? {
            "arguments" => return None,
            "depth" => Kind::Number,
            "actors" | "scope" => Kind::Set(Kind::Text.into()),
            "agent_attested" | "chain_attested" => Kind::Bool,
            _ => Kind::Text,
        },
        _ => return None,
    })
}

/// The names after `context`, if the expression is only a path into it.
fn path(expression: &Value) -> Option<Vec<Text>> {
    if expression["Var"] == "context" {
        return Some(Vec::new());
    }
    let access = expression.get(".")?;
    let mut path = path(&access["left"])?;
    path.push(access["attr"].as_str()?.into());
    Some(path)
}

fn within_arguments(mut path: Vec<Text>) -> Option<Vec<Text>> {
    (path.first()? == "arguments").then(|| path.split_off(1))
}

fn argument(expression: &Value) -> Option<Vec<Text>> {
    within_arguments(path(expression)?)
}

/// The argument that a `has` asks for.
fn asked_for(expression: &Value) -> Option<Vec<Text>> {
    let has = expression.get("has")?;
    let names = has["attr"].as_array().map_or(std::slice::from_ref(&has["attr"]), Vec::as_slice);
    let mut path = path(&has["left"])?;
    path.extend(names.iter().filter_map(Value::as_str).map(Text::from));
    within_arguments(path)
}
