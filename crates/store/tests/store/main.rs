//! The store through its public interface, on real files.

mod budget;
mod endless;
mod engines;
mod fixture;
mod ledger;
mod lookups;
mod order;
mod recovery;
mod removal;
mod revisions;
mod seams;
mod workload;
