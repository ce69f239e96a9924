//! The control point: who may do what, at every hop.

mod trace_context;

pub use trace_context::TraceContext;
