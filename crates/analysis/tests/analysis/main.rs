//! Tests of the analysis, through its public interface.

mod monitors;
mod reconstruction;
mod rules_file;
