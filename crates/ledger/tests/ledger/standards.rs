//! The log against RFC 6962's test data, and notes against the example in Go's `sumdb/note`.

use serde_json::json;
use tracebaton_ledger::document::{self, Document};
use tracebaton_ledger::{Checkpoint, Fault, Hash, InvalidKey, PublicKey, SigningKey, merkle};

use crate::log::{Log, hashes};

fn reference_leaves() -> Vec<Hash> {
    let entries = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657"];
    let entries = entries.into_iter().chain(["606162636465666768696a6b6c6d6e6f"]);
    entries.map(|hex| merkle::leaf(&const_hex::decode(hex).unwrap())).collect()
}

fn parsed<const N: usize>(hashes: [&str; N]) -> [Hash; N] {
    hashes.map(|hex| hex.parse().unwrap())
}

#[test]
fn roots_and_proofs_match_the_reference_data() {
    let leaves = reference_leaves();
    let roots = parsed([
        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
        "fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
        "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
        "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
        "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
        "76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
        "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
        "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
    ]);
    for (size, root) in roots.into_iter().enumerate() {
        assert_eq!(merkle::root(leaves[..size].to_vec()), root);
    }
    let inclusion = parsed([
        "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b",
        "ca854ea128ed050b41b35ffc1b87b8eb2bde461e9e3b5596ece6b9d5975a0ae0",
        "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
    ]);
    assert_eq!(hashes(&leaves, merkle::inclusion_path(5, 8)), inclusion);
    let consistency = parsed([
        "0ebc5d3437fbe2db158b9f126a1d118e308181031d0a949f8dededebc558ef6a",
        "ca854ea128ed050b41b35ffc1b87b8eb2bde461e9e3b5596ece6b9d5975a0ae0",
        "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
    ]);
    assert_eq!(hashes(&leaves, merkle::consistency_path(6, 8)), consistency);
    let consistency = parsed([
        "5f083f0a1a33ca076a95279832580db3e0ef4584bdff1f54c8a360f50de3031e",
        "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b",
    ]);
    assert_eq!(hashes(&leaves, merkle::consistency_path(2, 5)), consistency);
}

#[test]
fn every_proof_holds_and_no_altered_one_does() {
    let leaves: Vec<_> = (0..20u8).map(|byte| merkle::leaf(&[byte])).collect();
    let head = |size: u64| (size, merkle::root(leaves[..size as usize].to_vec()));
    let wrong = merkle::leaf(b"wrong");
    let altered = |proof: &[Hash]| {
        let replaced =
            (0..proof.len()).map(|at| [&proof[..at], &[wrong], &proof[at + 1..]].concat());
        replaced.chain([[proof, &[wrong]].concat()]).collect::<Vec<_>>()
    };
    for (size, at) in (1..=20).flat_map(|size| (0..size).map(move |at| (size, at))) {
        let (leaf, new, old) = (leaves[at as usize], head(size), head(at + 1));
        let proof = hashes(&leaves, merkle::inclusion_path(at, size));
        assert!(merkle::proves_inclusion(leaf, at, new, &proof));
        assert!(!merkle::proves_inclusion(wrong, at, new, &proof));
        assert!(!merkle::proves_inclusion(leaf, at + 1, new, &proof));
        assert!(!altered(&proof).iter().any(|it| merkle::proves_inclusion(leaf, at, new, it)));

        let proof = hashes(&leaves, merkle::consistency_path(old.0, size));
        assert!(merkle::proves_consistency(old, new, &proof));
        assert!(!merkle::proves_consistency((old.0, wrong), new, &proof));
        assert!(!merkle::proves_consistency(old, (size, wrong), &proof));
        assert!(!altered(&proof).iter().any(|it| merkle::proves_consistency(old, new, it)));
    }
    assert!(merkle::proves_consistency(head(0), head(7), &[]));
    assert!(!merkle::proves_consistency(head(7), head(3), &[]));
}

#[test]
fn notes_match_the_reference_implementation() {
    let private = "PRIVATE+KEY+PeterNeumann+c74f20a3+AYEKFALVFGyNhPJEMzD1QIDr+Y7hfZx09iUvxdXHKDFz";
    let public = "PeterNeumann+c74f20a3+ARpc2QcUPDhMQegwxbzhKqiBfsVkmqq/LDE4izWy10TW";
    let text = "If you think cryptography is the answer to your problem,\n\
                then you don't know what your problem is.\n";
    let signature = "x08go/ZJkuBS9UG/SffcvIAQxVBtiFupLLr8pAcElZInNIuGUgYN1FFYC2pZSNXgKvqfqdngotpR\
                     Zb6KE6RyyBwJnAM=";
    let key: SigningKey = private.parse().unwrap();
    assert_eq!((key.reveal(), key.public().to_string()), (private.into(), public.into()));
    assert_eq!(key.sign(text), format!("{text}\n— PeterNeumann {signature}\n"));
    assert_eq!(public.parse::<PublicKey>().unwrap().open(&key.sign(text)), Ok(text));
    assert_eq!(private.parse::<PublicKey>(), Err(InvalidKey::Private));
    assert_eq!(public.replace("Peter", "Paul").parse::<PublicKey>(), Err(InvalidKey::Id));
}

#[test]
fn a_checkpoint_needs_its_own_key_and_ignores_witnesses() {
    let (key, witness) = (SigningKey::generate(), SigningKey::generate());
    let checkpoint = Checkpoint { size: 8, root: merkle::root(reference_leaves()) };
    let note = checkpoint.sign(&key);
    let (text, own) = note.split_once("\n\n").unwrap();
    assert_eq!(
        text.lines().skip(1).collect::<Vec<_>>(),
        ["8", "XcnaeacGWamtVZy3Ad7ZoqudgjqtL0lgz+Nw7/RgQyg="]
    );
    let cosigned = witness.sign(&format!("{text}\n"));
    let cosigned = format!("{cosigned}{}{own}", "— other AAAAAAAA\n".repeat(16));
    assert_eq!(Checkpoint::open(&cosigned, key.public()), Ok(checkpoint));
    assert!(Checkpoint::open(&cosigned, witness.public()).is_err());
    assert!(Checkpoint::open(&note.replace("\n8\n", "\n9\n"), key.public()).is_err());
}

#[test]
fn a_document_survives_reordering_but_not_change() {
    let mut log = Log::new();
    let body = serde_json::from_value(json!({"workflows": 2, "told": ["crm"], "share": 0.5}));
    let signed = log.sign("erasure", body.unwrap());
    let verify = |it: Document| document::verify(it, "the receipt", log.key.public());
    assert_eq!(verify(signed.clone().into_iter().rev().collect()).unwrap().kind, "erasure");
    for (key, value) in [("workflows", json!(3)), ("extra", json!(null))] {
        let mut changed = signed.clone();
        changed.insert(key.into(), value);
        assert_eq!(verify(changed).unwrap_err().fault, Fault::Changed);
    }
}
