mod policies;
mod tokens;
