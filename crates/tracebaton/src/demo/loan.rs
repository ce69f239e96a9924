//! A loan application goes through intake, extraction, compliance and a recommender.
//!
//! In the faulty run every agent reports success, but extraction hands on a summary in place of its
//! figures. The summary has lost the word "annual", and the recommender takes the income as monthly.

use serde_json::json;
use tracebaton_analysis::scenario::Scenario;

use super::Run;
use super::script::{Hop, Script};

const PRINCIPAL: &str = "user:amara";

#[derive(Clone, Copy)]
struct Application {
    number: u32,
    applicant: &'static str,
    amount: &'static str,
    income: &'static str,
    /// Whether extraction hands on a summary.
    is_faulty: bool,
}

pub fn runs() -> Vec<Run> {
    let sound = |number, applicant, amount, income| Application {
        number,
        applicant,
        amount,
        income,
        is_faulty: false,
    };
    let faulty = Application { is_faulty: true, ..sound(8841, "Ines Okafor", "250,000", "96,000") };
    let repaired = Application { number: 8842, is_faulty: false, ..faulty };
    let featured = [
        (faulty, "every agent reported success, and the answer is wrong"),
        (repaired, "the same application, with the handoff repaired"),
    ];
    let ordinary = [
        sound(8837, "Tomas Reyes", "180,000", "71,500"),
        sound(8836, "Mei Lindqvist", "320,000", "134,000"),
        sound(8835, "Yusuf Brandt", "45,000", "52,300"),
        sound(8834, "Clara Nwosu", "210,000", "88,400"),
        sound(8833, "Ravi Dunmore", "95,000", "63,000"),
    ];
    let featured = featured.map(|(application, caption)| application.run(Some(caption)));
    featured.into_iter().chain(ordinary.map(|application| application.run(None))).collect()
}

impl Application {
    fn run(self, caption: Option<&'static str>) -> Run {
        let (mut scenario, name) = (Scenario::new(), format!("loan-application-{}", self.number));
        scenario.service("lending", |s| {
            s.span(&name, |s| {
                s.agent("intake", |s| self.intake(s)).with("gen_ai.agent.version", "intake-v3")
            })
            .with("workflow.id", &*name)
        });
        Run { caption, scenario }
    }

    fn hop<'a>(self, step: u32, agents: [&'a str; 3], scope: &'a str, payload: &'a str) -> Hop<'a> {
        let ([sender, receiver, receiver_version], task) = (agents, format!("t-{}", 101 + step));
        Hop { sender, receiver, receiver_version, principal: PRINCIPAL, task, scope, payload }
    }

    fn intake(self, s: &mut Scenario) -> &mut Scenario {
        let Self { number, applicant, amount, .. } = self;
        let form =
            format!("Applicant: {applicant}. Loan requested: {amount}. Attached: payslip.pdf.");
        let task =
            format!("{applicant} asks for a loan of {amount}. Take the figures from payslip.pdf.");
        let hop = self.hop(1, ["intake", "extraction", "extract-v7"], "read:documents", &task);
        s.use_tool("read_document", &json!({"application": number}).to_string(), &form)
            .think(&form, "The form is complete, so its figures can be extracted.", &task)
            .produce("read_document ok", &task)
            .hand_off(&hop, |s| self.extraction(s, &task))
    }

    fn extraction<'s>(self, s: &'s mut Scenario, task: &str) -> &'s mut Scenario {
        let Self { applicant, amount, income, .. } = self;
        let payslip = format!("Employee: {applicant}. Annual income: {income}.");
        let figures = format!("{applicant}: annual income {income}, loan requested {amount}.");
        let summary = format!("{applicant}: income {income}, loan requested {amount}.");
        let handed = if self.is_faulty { &summary } else { &figures };
        let hop = self.hop(2, ["extraction", "compliance", "policy-v2"], "read:extracted", handed);
        s.use_tool("ocr_service", r#"{"document":"payslip.pdf"}"#, &payslip)
            .think(&format!("{task}\n{payslip}"), "The payslip states the income.", &figures)
            .produce("extract_figures ok", &figures)
            .hand_off(&hop, |s| self.compliance(s, handed))
    }

    fn compliance<'s>(self, s: &'s mut Scenario, figures: &str) -> &'s mut Scenario {
        let (reason, cleared) = ("No lending rule is broken.", format!("Policy passed. {figures}"));
        let hop = self.hop(3, ["compliance", "recommender", "draft-v4"], "write:draft", &cleared);
        s.think(figures, reason, &cleared)
            .decide("policy_check", "pass", reason)
            .produce("policy_check pass", &cleared)
            .hand_off(&hop, |s| self.recommender(s, &cleared))
    }

    fn recommender<'s>(self, s: &'s mut Scenario, cleared: &str) -> &'s mut Scenario {
        let Self { amount, income, .. } = self;
        let period = if self.is_faulty { "month" } else { "year" };
        let advice =
            format!("Approve the loan of {amount}, on an income of {income} per {period}.");
        s.think(cleared, "The income covers the repayments.", &advice)
            .produce(&format!("draft_recommendation ok: income {income} per {period}"), &advice)
    }
}
