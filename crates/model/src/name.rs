//! The names of enum variants outside JSON: in tables, queries and messages.

use serde::de::{DeserializeOwned, IntoDeserializer, value};

/// Makes `Display` and `FromStr` spell a fieldless enum's variants as its serde attributes do.
#[macro_export]
macro_rules! named_variants {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = serde::de::value::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                $crate::variant_named(name)
            }
        }
    )+};
}

#[doc(hidden)]
pub fn variant_named<T: DeserializeOwned>(name: &str) -> Result<T, value::Error> {
    T::deserialize(name.into_deserializer())
}
