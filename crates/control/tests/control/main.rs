mod gateway;
mod policies;
mod tokens;
