import { createContext, use } from "react";
import type { Schemas } from "../api/client";
import { worstFirst } from "../findings/kinds";
import { instant } from "../lib/format";

export type Finding = Schemas["Finding"];
export type Handoff = Schemas["Handoff"];
export type Leg = Schemas["Leg"];

/** A step, placed in milliseconds from the workflow's start. */
export type Step = Schemas["StepView"] & { start: number; end: number };

/** A workflow and its steps, indexed for the views. */
export class Model {
  readonly origin: number;
  readonly length: number;
  readonly steps: Step[];
  /** The most serious comes first. */
  readonly findings: Finding[];
  readonly cast = new Map<string, number>();
  readonly stepById = new Map<string, Step>();
  readonly handoffById: Map<string, Handoff>;
  private readonly stepBySpan = new Map<string, Step>();
  private readonly findingsOf = new Map<Step | Handoff, Finding[]>();

  constructor(
    readonly workflow: Schemas["Workflow"],
    views: readonly Schemas["StepView"][],
  ) {
    this.origin = instant(workflow.started_at);
    // Scores have their own view, and one given days later would stretch the time axis.
    const work = views.filter(
      ({ kind, name }) => kind !== "log" || name !== "gen_ai.evaluation.result",
    );
    this.steps = work.map((view) => {
      // A record that came without a time has the year 1970.
      const start = Math.max(0, this.offset(view.started_at) + view.skew_ms);
      const end = view.ended_at ? this.offset(view.ended_at) + view.skew_ms : start;
      return { ...view, start, end: Math.max(start, end) };
    });
    this.length = this.steps.reduce((latest, step) => Math.max(latest, step.end), 0);
    this.findings = worstFirst(workflow.findings);
    this.handoffById = new Map(workflow.handoffs.map((handoff) => [handoff.id, handoff]));

    const ends = workflow.handoffs.flatMap(({ sender, receiver }) => [sender, receiver]);
    for (const name of [...workflow.agents.map((agent) => agent.name), ...ends]) {
      if (name != null && !this.cast.has(name)) this.cast.set(name, this.cast.size);
    }
    for (const step of this.steps) {
      this.stepById.set(step.id, step);
      // A span comes before the log records and events that carry its id.
      if (step.span_id && !this.stepBySpan.has(step.span_id))
        this.stepBySpan.set(step.span_id, step);
    }
    for (const finding of this.findings) {
      for (const subject of [this.handoffOf(finding), this.stepOf(finding)]) {
        if (subject && !this.findingsOf.get(subject)?.push(finding))
          this.findingsOf.set(subject, [finding]);
      }
    }
  }

  offset(time: string): number {
    return instant(time) - this.origin;
  }

  /** By step id or span id. */
  step(id: string | null | undefined): Step | undefined {
    return id ? (this.stepById.get(id) ?? this.stepBySpan.get(id)) : undefined;
  }

  handoffOf(finding: Finding): Handoff | undefined {
    return finding.handoff_id ? this.handoffById.get(finding.handoff_id) : undefined;
  }

  /** Where an agent went wrong. A finding that is only about a handoff has no such step. */
  stepOf(finding: Finding): Step | undefined {
    const cited = finding.evidence.flatMap(({ span_id }) => this.step(span_id) ?? []);
    const own = cited.filter((step) => finding.agent && step.agent === finding.agent);
    return this.handoffOf(finding) ? own.at(-1) : (own[0] ?? cited[0]);
  }

  /** Whether its sender waits for an answer. */
  isAnswered(handoff: Handoff): boolean {
    const waits = handoff.shape !== "switch" && handoff.shape !== "queue";
    return waits || handoff.result != null || this.findingsOn(handoff, "result").length > 0;
  }

  /** The most serious comes first. */
  findingsOn(subject: Step | Handoff, leg?: Leg): Finding[] {
    const all = this.findingsOf.get(subject) ?? [];
    return leg ? all.filter((finding) => (finding.leg ?? "request") === leg) : all;
  }
}

export const ModelContext = createContext<Model | undefined>(undefined);

export function useModel(): Model {
  const model = use(ModelContext);
  if (!model) throw new Error("this view belongs on a workflow's page");
  return model;
}
