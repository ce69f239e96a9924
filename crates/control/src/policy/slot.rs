//! One argument, in the type that a policy takes it for.

use cedar_policy_core::ast::{PartialValue, Value};
use cedar_policy_core::extensions::Extensions;
use itertools::Itertools;
use tracebaton_model::Text;

use crate::Arguments;
use crate::arguments::{Json, Unfit};

/// The digits that a Cedar decimal has after its point.
const DECIMAL_PLACES: i64 = 4;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Slot {
    pub path: Vec<Text>,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// Whether it is there at all.
    Presence,
    Bool,
    Text,
    /// Cedar has no fractions, but `x > 5` is `ceiling(x) > 5` and `x >= 5` is `floor(x) >= 5`.
    Ceiling,
    Floor,
    /// A number to test for equality. A fraction equals no whole number.
    Number,
    /// A number to calculate with.
    Whole,
    /// Any single value, to compare with another argument.
    Scalar,
    /// What the Cedar function of this name makes of text.
    Extension(&'static str),
    Set(Box<Kind>),
}

impl Slot {
    pub fn fill(&self, arguments: &Arguments) -> Result<Value, Unfit> {
        match (arguments.get(&self.path), &self.kind) {
            (Err(Unfit::Missing), Kind::Presence) => Ok(false.into()),
            (found, kind) => kind.take(found?).ok_or(Unfit::OtherType),
        }
    }

    pub fn complaint(&self, unfit: Unfit) -> String {
        let name = self.path.iter().join(".");
        match unfit {
            Unfit::Missing => format!("the argument `{name}` is missing"),
            Unfit::OtherCase => format!("the argument `{name}` is given in another letter case"),
            Unfit::OtherType => format!("the argument `{name}` is not {}", self.kind.describe()),
        }
    }
}

impl Kind {
    fn take(&self, json: &Json) -> Option<Value> {
        let long = |it: i128| Value::from(it.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
        Some(match (self, json) {
            (Self::Presence, _) => true.into(),
            (Self::Bool | Self::Scalar, Json::Bool(flag)) => (*flag).into(),
            (Self::Text | Self::Scalar, Json::Text(text)) => text.as_str().into(),
            (Self::Floor, Json::Number(number)) => long(number.bounds(0).0),
            (Self::Ceiling, Json::Number(number)) => long(number.bounds(0).1),
            (Self::Whole, Json::Number(number)) => number.whole(0)?.into(),
            (Self::Number, Json::Number(number)) => {
                number.whole(0).map_or_else(|| number.0.as_str().into(), Value::from)
            }
            (Self::Scalar, Json::Number(number)) => match number.whole(0) {
                Some(whole) => whole.into(),
                None => Self::Extension("decimal").take(json)?,
            },
            (Self::Extension("decimal"), Json::Number(number)) => {
                let scaled = number.whole(DECIMAL_PLACES)?;
                let (sign, size) = (if scaled < 0 { "-" } else { "" }, scaled.unsigned_abs());
                construct("decimal", &format!("{sign}{}.{:04}", size / 10_000, size % 10_000))?
            }
            (Self::Extension(function), Json::Text(text)) => construct(function, text)?,
            (Self::Set(kind), Json::List(items)) => {
                let items: Option<Vec<_>> = items.iter().map(|item| kind.take(item)).collect();
                Value::set(items?, None)
            }
            _ => return None,
        })
    }

    /// As a schema names it.
    pub fn cedar_type(&self) -> String {
        match self {
            Self::Presence | Self::Bool => "Bool".into(),
            Self::Text | Self::Scalar => "String".into(),
            Self::Ceiling | Self::Floor | Self::Number | Self::Whole => "Long".into(),
            Self::Extension("ip") => "ipaddr".into(),
            Self::Extension(function) => (*function).into(),
            Self::Set(kind) => format!("Set<{}>", kind.cedar_type()),
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Presence => "inside an object".into(),
            Self::Bool => "true or false".into(),
            Self::Text => "text".into(),
            Self::Ceiling | Self::Floor | Self::Number => "a number".into(),
            Self::Whole => "a whole number of 64 bits".into(),
            Self::Scalar => "a single value".into(),
            Self::Extension(function) => format!("something that `{function}` takes"),
            Self::Set(kind) => format!("a list in which each item is {}", kind.describe()),
        }
    }
}

fn construct(function: &str, text: &str) -> Option<Value> {
    let function = Extensions::all_available().func(&function.parse().ok()?).ok()?;
    match function.call(&[text.into()]).ok()? {
        PartialValue::Value(value) => Some(value),
        PartialValue::Residual(_) => None,
    }
}
