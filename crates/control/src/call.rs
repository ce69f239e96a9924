//! What an agent asks leave for, and the answer that it gets.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use tracebaton_model::{Text, TraceId};
use utoipa::ToSchema;

use crate::{Arguments, Authority, DecisionId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = CallAction)]
pub enum Action {
    CallTool,
    CallModel,
    HandOff,
}

impl Action {
    pub const ALL: [Self; 3] = [Self::CallTool, Self::CallModel, Self::HandOff];

    /// The Cedar type of what it is done to.
    pub fn resource_type(self) -> &'static str {
        match self {
            Self::CallTool => "Tool",
            Self::CallModel => "Model",
            Self::HandOff => "Agent",
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    pub authority: &'a Authority,
    pub action: Action,
    /// The tool, the model or the receiving agent.
    pub resource: &'a str,
    /// A JSON object, as it was sent.
    pub arguments: Option<&'a RawValue>,
    /// The gateway's route.
    pub route: Option<&'a str>,
}

impl Call<'_> {
    /// The same for two calls only if they are the same call, however their JSON is laid out.
    /// Without the `secret`, nothing can be guessed from it.
    pub fn fingerprint(&self, arguments: &Arguments, caller: &str, secret: &[u8; 32]) -> [u8; 32] {
        let call = (caller, self.authority, self.action, self.resource, self.route);
        let call = serde_json::to_vec(&call).expect("every key is text");
        let mut hash = Sha256::new_with_prefix(secret).chain_update(call);
        arguments.hash_into(&mut hash);
        hash.finalize().into()
    }
}

/// From the most lenient to the strictest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[schema(as = CallVerdict)]
pub enum Verdict {
    Allow,
    NeedsApproval,
    Deny,
}

tracebaton_model::named_variants!(Action, Verdict);

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = CallDecision)]
pub struct Decision {
    /// What to do. In record-only mode it is `allow`.
    pub decision: Verdict,
    /// The policies that settled it.
    #[schema(value_type = Vec<String>)]
    pub policies: Vec<Text>,
    /// Also the id of its step in the workflow.
    pub id: DecisionId,
    /// It quotes no argument's value.
    pub reason: String,
    /// The approval that the call waits for, used, or was refused by.
    pub approval: Option<DecisionId>,
    /// In record-only mode, the decision that was not enforced.
    pub would_be: Option<Verdict>,
    /// The trace that its record is in.
    pub trace_id: TraceId,
}
