//! The store through its public interface, on real files.

mod fixture;
mod ledger;
mod lookups;
mod order;
mod recovery;
mod revisions;
mod workload;
