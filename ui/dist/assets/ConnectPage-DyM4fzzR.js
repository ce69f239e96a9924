import{Dt as e,Et as d,I as u,J as r,K as i,S as a,X as o,kt as s,vt as c,z as l}from"./index-BsmI4Q15.js";import{n,t}from"./Card-CugOz0kx.js";import{n as f}from"./Tabs-BlRv3que.js";var p=s(e(),1);function m(e,d,u=``,r=[]){return{id:e,label:d,install:`pip install ${[`opentelemetry-sdk`,`opentelemetry-exporter-otlp-proto-http`,...r].join(` `)}`,code:`from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

traces, logs = TracerProvider(), LoggerProvider()
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
trace.set_tracer_provider(traces)
_logs.set_logger_provider(logs)

${u}`.trim()}}function h(e,d,u){let r=Object.entries(u),i=r.map(([e,d])=>`from openinference.instrumentation.${e} import ${d}Instrumentor`),a=r.map(([,e])=>`${e}Instrumentor().instrument(tracer_provider=traces)`),o=r.map(([e])=>`openinference-instrumentation-${e.replace(`_`,`-`)}`);return m(e,d,[...i,...a].join(`
`),o)}var g=[h(`openai-agents`,`OpenAI Agents SDK`,{openai_agents:`OpenAIAgents`}),h(`langgraph`,`LangGraph`,{langchain:`LangChain`}),{...m(`adk`,`Google ADK`),environment:[`OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true`]},m(`pydantic-ai`,`Pydantic AI`,`from pydantic_ai import Agent
Agent.instrument_all()`),h(`crewai`,`CrewAI`,{crewai:`CrewAI`,openai:`OpenAI`}),m(`agent-framework`,`Microsoft Agent Framework`,`from agent_framework.observability import enable_instrumentation
enable_instrumentation(enable_sensitive_data=True)`),m(`autogen`,`AutoGen`),m(`strands`,`Strands Agents`),h(`llamaindex`,`LlamaIndex`,{llama_index:`LlamaIndex`}),h(`smolagents`,`smolagents`,{smolagents:`Smolagents`}),{id:`vercel-ai`,label:`Vercel AI SDK`,install:`npm install @opentelemetry/sdk-trace-node @opentelemetry/exporter-trace-otlp-http`,code:`import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

const spanProcessors = [new BatchSpanProcessor(new OTLPTraceExporter())];
const provider = new NodeTracerProvider({ spanProcessors });
provider.register();
process.once("beforeExit", () => provider.shutdown());

// Version 6: give each call  experimental_telemetry: { isEnabled: true, functionId: "agent name" }
// Version 7: call that option \`telemetry\`, install @ai-sdk/otel, and
//            registerTelemetry(new OpenTelemetry())`},m(`python`,`Any Python program`)],_=d();function v(){let e=i(),d=f(`framework`,g),u=c.useQuery(`get`,`/api/v1/stats`,void 0,{refetchInterval:2e3}).data?.spans,s=[`OTEL_EXPORTER_OTLP_ENDPOINT=${location.origin}`,...p.use(o).actor===`local`?[]:[`OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20$INGEST_KEY"`],...d.environment??[]],n=_.jsx(`span`,{className:`live badge`,"data-tone":u?`good`:`info`,role:`status`,children:u?`${a(u,`span`)} received`:`Waiting for the first span`});return _.jsx(l,{title:`Connect your agents`,about:`tracebaton reads the OpenTelemetry data that they already emit`,actions:n,children:_.jsxs(`div`,{className:`master-detail`,style:{"--master":`230px`},children:[_.jsx(`nav`,{className:`card frameworks`,"aria-label":`Frameworks`,children:g.map(({id:u,label:i})=>_.jsx(r,{className:`choice`,href:e.with({framework:u}),"aria-current":u===d.id,children:i},u))}),_.jsxs(`div`,{className:`stack`,children:[_.jsx(t,{title:d.label,children:_.jsxs(`div`,{className:`stack padded`,children:[_.jsx(y,{title:`1. Install the exporter`,code:d.install}),_.jsx(y,{title:`2. Point it here`,code:s.map(e=>`export ${e}`).join(`
`)}),_.jsx(y,{title:`3. Run this before your agents start`,code:d.code})]})}),_.jsx(`div`,{className:`card padded`,children:_.jsx(y,{title:`Or send trace files that you already have`,code:`tracebaton import --url ${location.origin} traces/`})})]})]})})}function y({title:e,code:d}){return _.jsx(n,{title:e,children:_.jsxs(`div`,{className:`snippet`,children:[_.jsx(`pre`,{children:d}),_.jsx(u,{text:d,what:`this`})]})})}export{v as default};