//! When keys are needed, and who can make them.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Server, json, tracebaton};

#[tokio::test]
async fn a_request_without_a_credential_cannot_make_one() {
    let server = Server::start();
    let refused = server.run(&["keys", "create", "--role", "admin"]);
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("--data"));
    assert_eq!(server.get("/api/v1/keys").await, json!({"keys": []}));
}

#[tokio::test]
async fn the_first_key_closes_a_running_server_for_good() {
    let mut server = Server::start();
    assert_eq!(server.status("/api/v1/stats").await, 200);
    let made = server.run(&["keys", "create", "--role", "Viewer", "--data", "data"]);
    let key = String::from_utf8(made.stdout).unwrap().trim().to_owned();
    assert_eq!(server.status("/api/v1/stats").await, 401);
    server.key = Some(key.clone());
    assert_eq!(server.status("/api/v1/stats").await, 200);

    server.run_json(&["keys", "revoke", &key, "--data", "data"]);
    assert_eq!(server.status("/api/v1/stats").await, 401);
    server.key = None;
    assert_eq!(server.status("/api/v1/stats").await, 401);
    assert!(server.stop().success());
    let catalog = std::fs::read(server.path("data/catalog.sqlite")).unwrap();
    let holds = |text: &str| catalog.windows(text.len()).any(|it| it == text.as_bytes());
    assert!(holds(&key[4..16]) && !holds(&key[16..]), "the id is kept, and the secret is not");
}

#[tokio::test]
async fn beyond_loopback_the_first_start_prints_an_admin_key_once() {
    let mut server = Server::prepare("");
    for _ in 0..2 {
        let mut serve = tracebaton();
        serve.arg("serve").arg("--data").arg(server.path("data"));
        serve.args(["--listen", "127.0.0.1:0", "--grpc-listen", "0.0.0.0:0"]);
        server.restart_as(serve);
        assert_eq!(server.status("/api/v1/stats").await, 401);
    }
    let log = server.log();
    let keys: Vec<_> = log.split_whitespace().filter(|word| word.starts_with("tbk_")).collect();
    assert_eq!(keys.len(), 1);
    server.key = Some(keys[0].into());
    assert_eq!(server.get("/api/v1/keys").await["keys"][0]["project"], "*");
}

#[tokio::test]
async fn an_admin_of_one_project_manages_only_its_keys() {
    let mut server = Server::with_admin("");
    let owner = server.get("/api/v1/keys").await["keys"][0]["id"].take();
    server.key = server.key_for("admin", "lending").await;
    for project in ["*", "default"] {
        let made = server.run(&["keys", "create", "--role", "viewer", "--project", project]);
        assert_eq!(made.status.code(), Some(2));
    }
    assert_eq!(server.run(&["keys", "revoke", owner.as_str().unwrap()]).status.code(), Some(2));
    assert_eq!(server.run_json(&["keys", "create", "--role", "admin"])["project"], "lending");
    assert_eq!(server.run_json(&["keys", "list"])["keys"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_session_ends_with_signing_out_and_with_its_key() {
    let mut server = Server::with_admin("");
    let (admin, viewer) = (server.key.clone(), server.key_for("viewer", "default").await);
    server.key = None;
    let sign_in = async |server: &Server| {
        let request =
            server.request(Method::POST, "/auth/session").bearer_auth(viewer.as_ref().unwrap());
        let cookie =
            request.send().await.unwrap().headers()["set-cookie"].to_str().unwrap().to_owned();
        assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax"));
        cookie.split(';').next().unwrap().to_owned()
    };
    let permissions = async |server: &Server, cookie: &str| {
        json(server.request(Method::GET, "/auth/session").header("cookie", cookie)).await["permissions"].take()
    };
    let (first, second) = (sign_in(&server).await, sign_in(&server).await);
    assert_eq!(permissions(&server, &first).await, json!(["read"]));
    server.request(Method::DELETE, "/auth/session").header("cookie", &first).send().await.unwrap();
    assert_eq!(permissions(&server, &first).await, json!([]));
    assert_eq!(permissions(&server, &second).await, json!(["read"]));

    server.key = admin;
    server.run_json(&["keys", "revoke", viewer.as_ref().unwrap()]);
    server.key = None;
    assert_eq!(permissions(&server, &second).await, json!([]));
}

#[tokio::test]
async fn revoking_a_key_ends_the_stream_that_it_opened() {
    let mut server = Server::with_admin("");
    let viewer = server.key_for("viewer", "default").await;
    let admin = std::mem::replace(&mut server.key, viewer.clone());
    let stream = server.request(Method::GET, "/api/v1/findings/stream").send().await.unwrap();
    server.key = admin;
    server.run_json(&["keys", "revoke", &viewer.unwrap()]);
    let ended = tokio::time::timeout(std::time::Duration::from_secs(60), stream.text()).await;
    assert!(ended.unwrap().unwrap().starts_with("id:"));
}
