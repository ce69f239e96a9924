use std::fmt;

/// What the application has to deal with. Trouble in exporting never is.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A handoff would grant these names, which its sender does not hold.
    Scope(Vec<String>),
    /// A strict receiver was given something other than what was sent.
    Mismatch,
    /// A strict receiver was given something that its schema does not allow.
    Schema,
    /// A payload has no JSON form, or is not of the type asked for.
    Payload(serde_json::Error),
    /// A message is not an envelope.
    Envelope(serde_json::Error),
    /// The exporter could not be set up, and why.
    Setup(String),
    /// The control point refused a call, or holds it for a person who has not yet approved it.
    #[cfg(feature = "export")]
    Denied(Box<crate::Ruling>),
    /// The control point gave no decision, and why. The call must not be made.
    Undecided(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scope(excess) => {
                write!(
                    f,
                    "the sender does not hold {}; call `widen` to grant it anyway",
                    excess.join(" ")
                )
            }
            Self::Mismatch => f.write_str("the payload is not what was sent"),
            Self::Schema => f.write_str("the payload does not match its schema"),
            Self::Payload(error) => write!(f, "bad payload: {error}"),
            Self::Envelope(error) => {
                write!(f, "a handoff envelope must be a JSON object with \"headers\": {error}")
            }
            Self::Setup(reason) => write!(f, "cannot set up telemetry: {reason}"),
            #[cfg(feature = "export")]
            Self::Denied(ruling) => f.write_str(&ruling.reason),
            Self::Undecided(reason) => write!(f, "the control point gave no decision: {reason}"),
        }
    }
}

impl std::error::Error for Error {}
