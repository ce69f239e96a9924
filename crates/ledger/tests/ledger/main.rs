mod bundle;
mod commitment;
mod log;
mod records;
mod standards;
