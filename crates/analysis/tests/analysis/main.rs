//! Tests of the analysis, through its public interface.

mod monitors;
mod rules_file;
