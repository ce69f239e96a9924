//! What each role may do.

use itertools::Itertools;
use serde::Serialize;
use tracebaton_store::{Grant, Reach, Role};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    /// Needs no credential.
    Public,
    /// Needs a credential, of any role.
    Any,
    Ingest,
    Read,
    /// Not a route's: whether what is read comes with its content.
    SeeContent,
    /// Triage, notes, replay, and trying out rules.
    Investigate,
    Evidence,
    ReadAudit,
    ReadPrivacy,
    /// Erasures and holds.
    Privacy,
    Decide,
    Approve,
    Administer,
    /// Metrics, which name the agents of every project, and so take a reader of them all.
    Monitor,
    /// What concerns every project at once, and so takes an admin of them all.
    Operate,
}

impl Permission {
    pub const ALL: [Self; 13] = [
        Self::Ingest,
        Self::Read,
        Self::SeeContent,
        Self::Investigate,
        Self::Evidence,
        Self::ReadAudit,
        Self::ReadPrivacy,
        Self::Privacy,
        Self::Decide,
        Self::Approve,
        Self::Administer,
        Self::Monitor,
        Self::Operate,
    ];

    /// The roles that have it, besides admin.
    fn roles(self) -> &'static [Role] {
        use Role::*;
        match self {
            Self::Public | Self::Any => {
                &[Ingest, Viewer, Investigator, Auditor, Privacy, Agent, Approver]
            }
            Self::Ingest => &[Ingest, Agent],
            Self::Read | Self::Monitor => &[Viewer, Investigator, Auditor, Privacy, Approver],
            Self::SeeContent => &[Investigator, Auditor, Privacy],
            Self::Investigate => &[Investigator],
            Self::Evidence => &[Investigator, Auditor],
            Self::ReadAudit => &[Auditor],
            Self::ReadPrivacy => &[Auditor, Privacy],
            Self::Privacy => &[Privacy],
            Self::Decide => &[Agent],
            Self::Approve => &[Approver],
            Self::Administer | Self::Operate => &[],
        }
    }

    fn spans_projects(self) -> bool {
        matches!(self, Self::Monitor | Self::Operate)
    }

    pub fn is_in(self, grant: &Grant) -> bool {
        (grant.role == Role::Admin || self.roles().contains(&grant.role))
            && (!self.spans_projects() || grant.project == Reach::ALL)
    }

    /// Who has it, for someone who does not.
    pub fn holders(self) -> String {
        let roles = self.roles().iter().chain([&Role::Admin]).join(" or ");
        if self.spans_projects() { format!("{roles} in every project") } else { roles }
    }
}
