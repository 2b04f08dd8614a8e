//! The store's layout, damage to it, and replicas that share it.

use std::fs;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tonic::Code::{DataLoss, FailedPrecondition, NotFound, Unavailable};
use transcipher_server::Server;

use crate::fixtures::*;

/// This layout is released. A change to it needs a new version, and code that reads this one.
#[tokio::test]
async fn version_one_is_what_is_written_and_read() {
    let (enrolment, evaluation) = (KEYS.usual(), KEYS.evaluation.as_bytes());
    let path = |folder, bytes| {
        format!(
            "tenants/default/{folder}/{}",
            hex::encode(Sha256::digest(bytes))
        )
    };
    let layout = [
        ("format".to_owned(), &b"transcipher-store 1\n"[..]),
        (path("evaluation-keys", evaluation), evaluation),
        (path("keys", enrolment.as_bytes()), enrolment.as_bytes()),
    ];
    let writer = Fixture::new().await;
    writer.peer().upload(evaluation).await.unwrap();
    writer.peer().register(&enrolment).await.unwrap();
    for (name, bytes) in &layout {
        assert!(
            fs::read(writer.store().join(name)).unwrap() == *bytes,
            "{name}"
        );
    }

    let reader = Fixture::with(|config| {
        let stray = ("tenants/default/keys/.DS_Store".to_owned(), &b""[..]);
        for (name, bytes) in layout.into_iter().chain([stray]) {
            let file = config.store.join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, bytes).unwrap();
        }
    })
    .await;
    reader.peer().check(enrolment.id()).await.unwrap();
    assert_eq!(reader.peer().list().await.unwrap().keys.len(), 1);
}

#[tokio::test]
async fn a_store_of_another_version_is_refused_untouched() {
    for (text, words) in [
        ("transcipher-store 2\n", "newer version"),
        ("A4\n", "does not say"),
    ] {
        let store = tempfile::tempdir().unwrap();
        let marker = store.path().join("format");
        fs::write(&marker, text).unwrap();
        let error = Server::start(config(store.path().into()))
            .await
            .err()
            .unwrap();
        assert!(format!("{error:#}").contains(words), "{error:#}");
        assert_eq!(fs::read_to_string(marker).unwrap(), text);
    }
}

#[tokio::test]
async fn a_key_from_a_newer_replica_is_not_taken_for_damage() {
    let server = Fixture::new().await;
    let peer = server.peer();
    peer.upload(KEYS.evaluation.as_bytes()).await.unwrap();
    let mut newer = KEYS.usual().as_bytes().to_vec();
    newer[9] += 1;
    let (folder, id) = (
        server.store().join("tenants/default/keys"),
        hex::encode(Sha256::digest(&newer)),
    );
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(&id), newer).unwrap();
    let (key, parent) = (id.parse().unwrap(), KEYS.evaluation.id());
    refused(peer.check(key).await, Unavailable, "newer version");
    refused(peer.delete(parent).await, Unavailable, "newer version");
    assert_eq!(server.metric("store_errors_total{kind=\"damaged\"}"), 0.0);
    peer.delete(key).await.unwrap();
    peer.delete(parent).await.unwrap();
}

#[tokio::test]
async fn any_folder_name_is_a_store() {
    let name = "keys #1 100%41 é?";
    let server = Fixture::with(|config| config.store.set_file_name(name)).await;
    let (_, key) = server.ready().await;
    assert!(
        server
            .folder
            .path()
            .join(format!("{name}/tenants/default/keys/{key}"))
            .exists()
    );
}

#[tokio::test]
async fn a_damaged_key_is_an_error_until_it_is_registered_again() {
    let server = Fixture::new().await;
    let (peer, intact) = server.ready().await;
    let enrolment = KEYS.usual();
    let key = peer.register(&enrolment).await.unwrap();
    let mut flipped = enrolment.as_bytes().to_vec();
    flipped[200] ^= 1;
    // The last is intact, but would give a wrong plaintext.
    let swapped = KEYS.enrol(&[0; 16], Default::default()).as_bytes().to_vec();
    for bytes in [flipped, Vec::new(), vec![0; 1 << 20], swapped] {
        fs::write(
            server.store().join(format!("tenants/default/keys/{key}")),
            bytes,
        )
        .unwrap();
        refused(peer.check(key).await, DataLoss, "register again");
        assert_eq!(peer.list().await.unwrap().keys.len(), 2);
    }
    assert_eq!(server.metric("store_errors_total{kind=\"damaged\"}"), 4.0);
    peer.check(intact).await.unwrap();
    peer.check(peer.register(&enrolment).await.unwrap())
        .await
        .unwrap();
}

#[tokio::test]
async fn a_damaged_evaluation_key_is_asked_for_again() {
    let server = Fixture::new().await;
    let (peer, key) = server.ready().await;
    let file = server.store().join(format!(
        "tenants/default/evaluation-keys/{}",
        KEYS.evaluation.id()
    ));
    let mut flipped = KEYS.evaluation.as_bytes().to_vec();
    flipped[5000] ^= 1;
    for bytes in [flipped, Keys::generate().evaluation.into_bytes()] {
        fs::write(&file, bytes).unwrap();
        refused(peer.check(key).await, DataLoss, "register again");
        refused(
            peer.register(&KEYS.usual()).await,
            FailedPrecondition,
            "upload it",
        );
    }
    peer.upload(KEYS.evaluation.as_bytes()).await.unwrap();
    peer.check(key).await.unwrap();
    server.settles().await;
}

#[tokio::test]
async fn a_change_through_one_replica_holds_on_another() {
    let first = Fixture::new().await;
    let second = Fixture::with(|config| {
        config.store = first.store();
        config.refresh_interval = Duration::from_millis(50);
    })
    .await;
    let (enrolment, here, there) = (KEYS.usual(), first.peer(), second.peer());
    let key = enrolment.id();
    refused(there.check(key).await, NotFound, "not registered");
    here.upload(KEYS.evaluation.as_bytes()).await.unwrap();
    here.register(&enrolment).await.unwrap();
    let mut job = there.endless(key).await;
    here.delete(key).await.unwrap();
    refused(there.check(key).await, NotFound, "not registered");
    refused(job.read_all().await, NotFound, "was deleted");
    second.metric_reaches("memory_bytes{use=\"keys\"}", 0).await;
}
