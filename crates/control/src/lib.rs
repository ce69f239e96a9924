//! The control point: who may do what, at every hop.
