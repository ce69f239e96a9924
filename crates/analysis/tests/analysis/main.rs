//! Tests of the analysis, through its public interface.

mod explain;
mod monitors;
mod reconstruction;
mod rules_file;
