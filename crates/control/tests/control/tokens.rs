//! Signing and verifying tokens.

use tracebaton_control::token::{Actor, Claims, InvalidToken, SERVER, Signer};
use tracebaton_control::{Attested, Authority};

fn holder() -> Authority {
    Authority {
        agent: "c".into(),
        principal: Some("user:amara".into()),
        actors: vec!["a".into(), "b".into()],
        scope: vec!["read:x".into(), "read:y".into()],
        depth: 2,
        attested: Attested::Chain,
        payload_sha256: None,
    }
}

fn claims(audience: &str) -> Claims {
    Claims {
        iss: "https://example.com".into(),
        sub: "user:amara".into(),
        aud: audience.into(),
        act: Actor::of(&holder()),
        scope: "read:x read:y".into(),
        iat: 100,
        exp: 200,
        jti: "1".into(),
        client_id: "key:1".into(),
        project: "default".into(),
        payload_sha256: None,
    }
}

#[test]
fn a_token_gives_its_audience_the_chain() {
    assert_eq!(claims(SERVER).authority(), holder());
    let Authority { agent, actors, depth, .. } = claims("d").authority();
    assert_eq!((&*agent, actors.join(" "), depth), ("d", "a b c".into(), 3));
}

#[test]
fn no_change_to_a_token_goes_unnoticed() {
    let signer = Signer::new(&[1; 32]);
    let token = signer.sign(&claims("d"));
    assert_eq!(signer.verify(&token, 199), Ok(claims("d")));
    assert_eq!(signer.verify(&token, 200), Err(InvalidToken::Expired));
    assert_eq!(Signer::new(&[2; 32]).verify(&token, 199), Err(InvalidToken::Forged));
    for at in 0..token.len() {
        let mut altered = token.clone();
        altered.replace_range(at..=at, if &token[at..=at] == "A" { "Q" } else { "A" });
        assert_eq!(signer.verify(&altered, 199), Err(InvalidToken::Forged), "at {at}");
    }
}
