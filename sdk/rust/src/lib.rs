//! Verified handoffs between AI agents, recorded with OpenTelemetry.
//!
//! ```
//! use tracebaton::{Message, Shape};
//!
//! let figures = serde_json::json!({"income": 96000, "period": "annual"});
//! let sender = tracebaton::agent("extraction").principal("user:amara").start();
//! let envelope = sender.hand_off("compliance", &figures).shape(Shape::Queue).start()?.envelope()?;
//!
//! let message = Message::from_envelope(envelope.as_bytes())?;
//! let receiver = tracebaton::receive("compliance", &message).strict().start()?;
//! assert_eq!(receiver.verified(), Some(true));
//! # Ok::<(), tracebaton::Error>(())
//! ```
//!
//! A run, a handoff or an action ends when it is dropped. Nothing is exported until [`Setup`] has run.

mod authority;
mod canonical;
mod error;
mod evidence;
#[cfg(feature = "export")]
mod export;
#[cfg(feature = "export")]
mod guard;
mod handoff;
mod hashing;
mod message;
mod processing;
mod receive;
mod run;
mod setup;
mod telemetry;

pub use error::Error;
pub use evidence::{Action, Decision};
#[cfg(feature = "export")]
pub use export::Exporting;
#[cfg(feature = "export")]
pub use guard::{Guard, Ruling};
pub use handoff::{Handoff, HandoffBuilder, Shape};
pub use hashing::{Bytes, HashForm, Payload, payload_sha256};
pub use message::Message;
pub use processing::{EvidenceSampler, MaskingExporter, WorkflowStamp};
pub use receive::{ReceiveBuilder, receive};
pub use run::{AgentBuilder, AgentRun, LogFields, TaskState, agent, log_fields};
pub use setup::Setup;
