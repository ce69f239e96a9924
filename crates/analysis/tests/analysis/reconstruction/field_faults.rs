//! Telemetry that has misled other tools.

use tracebaton_analysis::reconstruct::{Outcome, StepKind};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_analysis::{
    Due, HandoffOrigin, Kind, Leg, Rules, Severity, State, analyze, distinct, reconstruct, steps,
};
use tracebaton_model::{Emitter, Record, SpanKind, StatusCode, Timestamp};

use super::{SECOND, UUID, findings, hops, idle, records, workflow, workflows};

fn model_call(s: &mut Scenario, input: i64) -> &mut Scenario {
    s.model("question", "answer").with("gen_ai.usage.input_tokens", input)
}

fn in_scope<'s>(s: &'s mut Scenario, scope: &str) -> &'s mut Scenario {
    s.edit(|span| {
        span.emitter = Emitter { scope_name: scope.into(), ..(*span.emitter).clone() }.into()
    })
}

#[test]
fn a_trace_that_splits_at_a_remote_handoff_is_joined_by_a_unique_id_only() {
    let split = |key: &'static str, id: &'static str| {
        records(|s| {
            s.agent("a", |s| {
                s.span("send", |s| s.service("other", |s| s.trace(|s| idle(s, "b").with(key, id))))
                    .with(key, id)
                    .with("a2a.method.name", "SendMessage")
                    .edit(|span| span.kind = SpanKind::Client)
            })
        })
    };
    for key in ["a2a.task.id", "a2a.message.id"] {
        let [joined] = &workflows(split(key, UUID))[..] else { panic!("one workflow") };
        assert_eq!(hops(joined), ["a > b remote"]);
        assert_eq!(findings(joined), [(Kind::BrokenChain, Severity::Warning)]);
        assert_eq!(workflows(split(key, "t-1")).len(), 2);
    }
    let on_agents = workflow(|s| {
        idle(s, "a").with("a2a.task.id", UUID).trace(|s| idle(s, "b").with("a2a.task.id", UUID))
    });
    assert_eq!(hops(&on_agents), ["a > b remote"]);
    assert_eq!(on_agents.handoffs[0].task_id.as_deref(), Some(UUID));
}

#[test]
fn control_flow_is_not_failure() {
    let raising = |exception: &'static str| {
        workflow(|s| {
            s.span("graph", |s| {
                s.agent("a", |s| {
                    s.tool_around("transfer_to_b", |s| {
                        s.event("exception", &[("exception.type", exception)])
                    })
                    .failed()
                });
                if exception == "GraphInterrupt" { s } else { idle(s, "b") }
            })
        })
    };
    let handed = raising("langgraph.errors.ParentCommand");
    assert_eq!((hops(&handed), handed.error_count), (vec!["a > b switch".to_owned()], 0));
    let waiting = raising("GraphInterrupt");
    assert_eq!((waiting.state, waiting.error_count), (State::Waiting, 0));
    assert_eq!(raising("ValueError").error_count, 1);
}

#[test]
fn a_handoff_without_a_target_goes_to_the_one_agent_that_fits() {
    let sender = |s: &mut Scenario| {
        s.agent("a", |s| s.span("a → unknown.handoff", |s| s));
    };
    let one = workflow(|s| {
        s.span("root", |s| {
            sender(s);
            idle(s, "b")
        })
    });
    assert_eq!(hops(&one), ["a > b switch"]);
    assert_eq!((one.handoffs[0].origin, one.agents.len()), (HandoffOrigin::Inferred, 2));

    let several = workflow(|s| {
        s.span("root", |s| {
            sender(s);
            idle(s, "b").edit(|span| span.end = span.end + SECOND);
            idle(s, "c")
        })
    });
    assert_eq!(hops(&several), ["a > ? switch"]);
}

#[test]
fn a_call_under_the_wrong_parent_is_credited_by_time_and_shown_as_sent() {
    let records = records(|s| {
        s.span("root", |s| {
            idle(s, "a").edit(|span| span.end = span.end + SECOND);
            model_call(s, 10).wait(SECOND);
            idle(s, "b")
        })
    });
    let views = steps(&records);
    let call = views.iter().find(|it| it.kind == StepKind::ModelCall).unwrap();
    assert_eq!(
        (call.parent, call.agent.as_deref(), call.agent_inferred),
        (Some(views[0].id), Some("a"), true)
    );
    let found = &workflows(records)[0];
    assert_eq!((hops(found).len(), found.agents[0].usage.input_tokens), (1, 10));
}

#[test]
fn a_missing_root_is_noted_once_it_is_overdue() {
    let records = records(|s| s.span("root", |s| idle(s, "a")).lost());
    let read = analyze(&records, &Rules::default()).unwrap();
    assert_eq!(
        (read.name.as_str(), read.agents.len(), read.state),
        ("invoke_agent a", 1, State::Incomplete)
    );
    assert_eq!(findings(&read), [(Kind::BrokenChain, Severity::Info)]);
    assert!(read.findings[0].message.contains("the root is missing"));
    assert_eq!(read.findings[0].due, Due::At(records[0].receipt().at + 15 * 60 * SECOND));
}

#[test]
fn a_lost_span_between_two_agents_is_a_warning() {
    let cut = workflow(|s| s.agent("a", |s| s.span("lost", |s| idle(s, "b")).lost()));
    assert_eq!(findings(&cut), [(Kind::BrokenChain, Severity::Warning)]);
}

#[test]
fn a_link_is_never_a_parent_and_a_cycle_of_parents_is_cut() {
    let mut link = None;
    let linked = records(|s| {
        s.agent("a", |s| {
            link = Some(idle(s, "b").link());
            s
        })
        .linked(link.as_ref().unwrap())
    });
    let found = &workflows(linked.clone())[0];
    assert_eq!((hops(found), findings(found)), (vec!["a > b delegation".to_owned()], vec![]));
    assert_eq!(steps(&linked)[0].agent.as_deref(), Some("a"));

    let inner = linked[0].span_id();
    let ring = records(|s| s.agent("a", |s| idle(s, "b")).edit(|span| span.parent_id = inner));
    let own = records(|s| idle(s, "a").edit(|span| span.parent_id = Some(span.span_id)));
    for mut records in [ring, own] {
        let shown = steps(&records);
        assert_eq!((shown.len(), shown[0].agent.as_deref()), (records.len(), Some("a")));
        records.reverse();
        assert_eq!(steps(&records), shown);
        assert_eq!(findings(&workflows(records)[0]), [(Kind::BrokenChain, Severity::Info)]);
    }
}

#[test]
fn a_clock_that_is_behind_is_flagged_and_a_long_wait_is_not() {
    let behind = |s: &mut Scenario| {
        s.service("other", |s| idle(s, "b"))
            .edit(|span| (span.start, span.end) = (span.start - 2 * SECOND, span.end - 2 * SECOND));
    };
    let nested = records(|s| {
        s.agent("a", |s| {
            s.handoff("a", "b", |s| {
                behind(s);
                s
            })
        })
    });
    let beside = records(|s| {
        s.span("root", |s| {
            behind(s.agent("a", |s| s.handoff("a", "b", |s| s)));
            s
        })
    });
    for records in [nested, beside] {
        let receiver =
            steps(&records).into_iter().find(|it| it.agent.as_deref() == Some("b")).unwrap();
        assert!(receiver.skew_ms > 1990.0 && receiver.started_at < Scenario::START);
        let found = &workflows(records)[0];
        let [handoff] = &found.handoffs[..] else { panic!("{:?}", hops(found)) };
        assert_eq!((handoff.received_at, findings(found)), (handoff.sent_at, vec![]));
    }

    let queued = records(|s| {
        s.agent("a", |s| {
            idle(s, "b").edit(|span| {
                (span.start, span.end) = (span.start + 60 * SECOND, span.end + 60 * SECOND)
            })
        })
    });
    assert!(steps(&queued).iter().all(|it| it.skew_ms == 0.0));
    let found = &workflows(queued)[0];
    assert_eq!(
        (hops(found), found.handoffs[0].latency().unwrap().as_secs_f64().round()),
        (vec!["a > b queue".to_owned()], 60.0)
    );
}

#[test]
fn tokens_on_parent_and_child_count_once() {
    let totalled = workflow(|s| {
        s.agent("a", |s| model_call(model_call(s, 10), 20)).with("gen_ai.usage.input_tokens", 30)
    });
    assert_eq!((totalled.usage.input_tokens, totalled.usage.model_calls), (30, 2));
    assert_eq!(
        workflow(|s| idle(s, "a").with("gen_ai.usage.input_tokens", 30)).usage.input_tokens,
        30
    );
}

#[test]
fn one_call_traced_by_two_libraries_counts_once() {
    let nested = records(|s| {
        s.span("chat test-model", |s| in_scope(model_call(s, 10), "inner"))
            .with("gen_ai.request.model", "test-model")
            .with("gen_ai.usage.input_tokens", 10)
    });
    let beside = records(|s| {
        model_call(s, 10).edit(|span| span.end = span.end + SECOND);
        in_scope(model_call(s, 10), "inner")
    });
    for records in [nested, beside] {
        assert_eq!(steps(&records).len(), 2);
        let usage = &workflows(records)[0].usage;
        assert_eq!((usage.model_calls, usage.input_tokens), (1, 10));
    }
    let two = workflow(|s| in_scope(model_call(model_call(s, 10), 10), "other"));
    assert_eq!((two.usage.model_calls, two.usage.input_tokens), (2, 20));
}

#[test]
fn a_finished_span_supersedes_its_unfinished_self_and_any_other_pair_conflicts() {
    let version = |change: fn(&mut tracebaton_model::Span)| -> Record {
        records(|s| idle(s, "a").edit(change)).remove(0)
    };
    let (finished, running) = (version(|_| ()), version(|span| span.end = Timestamp::default()));
    let altered = version(|span| span.status.code = StatusCode::Error);
    for pair in [[running.clone(), finished.clone()], [finished.clone(), running.clone()]] {
        assert_eq!(distinct(&pair), [&finished]);
        assert_eq!(findings(&workflows(pair.into())[0]), []);
    }
    assert_eq!(steps(&[running])[0].outcome, Outcome::Unfinished);
    let both = workflows(vec![finished.clone(), altered.clone(), finished.clone()]).remove(0);
    assert_eq!((both.span_count, both.agents.len()), (2, 1));
    assert_eq!(findings(&both), [(Kind::ConflictingRecord, Severity::Warning)]);
    assert_eq!(workflows(vec![altered, finished]), [both]);
}

#[test]
fn truncated_json_is_kept_as_text_and_marked() {
    for cut in
        [r#"[{"role":"user","content":"hel"#, r#"[{"role":"user","content":"a"}, {"role":"user"}"#]
    {
        let records = records(|s| s.model("", "").with("gen_ai.input.messages", cut));
        let workflow = reconstruct(&records).unwrap();
        let content = workflow.content(workflow.root());
        assert!(content.incomplete);
        assert_eq!(content.input_parts().map(|it| &*it.text).collect::<Vec<_>>(), [cut]);
    }
}

#[test]
fn huge_integers_and_dotted_keys_cross_a_hop_as_written() {
    let arguments = r#"{"n":18446744073709551617,"a.b":1,"a":{"b":2}}"#;
    let records = records(|s| {
        s.agent("a", |s| {
            s.tool_around("ask", |s| idle(s, "b")).with("gen_ai.tool.call.arguments", arguments)
        })
    });
    let workflow = reconstruct(&records).unwrap();
    let (hop, _) = workflow.each_hop().next().unwrap();
    assert_eq!(&**workflow.carried(hop, Leg::Request)[0].text, arguments);
}

#[test]
fn an_image_is_named_and_its_bytes_stay_out_of_messages() {
    let url = format!("data:image/png;base64,{}", "A".repeat(100_000));
    let prompt = serde_json::json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]);
    let records = records(|s| s.chat(&prompt, &serde_json::json!([])));
    let detail = tracebaton_analysis::step_detail(
        &records,
        &records[0].span_id().unwrap().to_string(),
        &Rules::default(),
    )
    .unwrap();
    assert!(serde_json::to_string(&(&detail.content, steps(&records))).unwrap().len() < 2000);
    assert_eq!(detail.content.input.len(), 1);
}

#[test]
fn a_flood_of_plumbing_is_one_handoff_and_folds_away() {
    let records = records(|s| {
        s.agent("a", |s| {
            s.service("other", |s| {
                for _ in 0..1500 {
                    s.span("a2a.server.events.event_queue.EventQueue.dequeue_event", |s| s)
                        .edit(|span| span.kind = SpanKind::Server);
                }
                idle(s, "b")
            })
        })
    });
    let views = steps(&records);
    assert_eq!((views.len(), views.iter().filter(|it| !it.plumbing).count()), (1502, 2));
    assert_eq!(hops(&workflows(records)[0]), ["a > b remote"]);
}
