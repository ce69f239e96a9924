//! Which attributes are content, however short their values.

use tracebaton_model::is_content;

#[test]
fn prompts_outputs_and_payloads_are_content_in_every_dialect() {
    let keys = "gen_ai.input.messages gen_ai.system_instructions gen_ai.prompt.0.content \
        gen_ai.completion gen_ai.tool.call.arguments gen_ai.tool.call.result gen_ai.tool.args \
        gen_ai.output gen_ai.memory.records gen_ai.retrieval.query.text input.value output.value \
        llm.input_messages.0.message.content llm.invocation_parameters tool.parameters \
        retrieval.documents.0.document.content traceloop.entity.input ioa_observe.entity.output \
        langfuse.observation.input ai.prompt ai.toolCall.args ai.toolCall.result ai.response.text \
        ai.response.toolCalls ai.response.object ai.values gcp.vertex.agent.llm_request \
        gcp.vertex.agent.tool_call_args gcp.vertex.agent.tool_response final_result events \
        pydantic_ai.all_messages tool_arguments logfire.msg crew_inputs message content query \
        response tool.result handoff.payload decision.reasoning decision.options reasoning \
        exception.message otel.status_description db.statement user_question";
    for key in keys.split_whitespace() {
        assert!(is_content(key, &"42".into()), "{key}");
    }
}

#[test]
fn names_ids_counts_and_hashes_are_not() {
    let keys = "gen_ai.agent.name gen_ai.tool.name gen_ai.tool.call.id gen_ai.request.model \
        gen_ai.response.finish_reasons gen_ai.output.type gen_ai.usage.input_tokens \
        llm.token_count.prompt llm.token_count.completion_details.reasoning llm.model_name \
        ai.usage.outputTokens ai.telemetry.functionId input.mime_type handoff.payload_sha256 \
        handoff.task_id handoff.data handoff.scope output_sha256 task_id task.state decision \
        decision_type decision.action decision.input_sha256 action agent.prompt_hash \
        agent.output_len a2a.message.id workflow.id exception.type langsmith.metadata.thread_id";
    for key in keys.split_whitespace() {
        assert!(!is_content(key, &"42".into()), "{key}");
    }
}
