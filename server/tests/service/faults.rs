//! Clients that misbehave and jobs that fail. None gives a wrong plaintext or harms another stream.

use std::time::Duration;

use futures::{StreamExt, stream};
use tonic::Code::{Aborted, DeadlineExceeded, Internal, NotFound};
use tonic::transport::Endpoint;
use transcipher_proto::v1::Start;
use transcipher_server::hooks::{occupy, panic_once};

use crate::fixtures::*;
use crate::peer::{Peer, upload_messages};

#[tokio::test]
async fn a_cancelled_job_gets_no_further_slice() {
    let server = Fixture::new().await;
    let (peer, key) = server.ready().await;
    let job = peer.endless(key).await;
    let busy = occupy(&server).await;
    let rotations = server.metric("rotations_total");
    drop(job);
    server.settles().await;
    drop(busy);
    peer.transcipher(ctr(key), &[]).await.unwrap();
    assert_eq!(server.metric("rotations_total"), rotations);
    peer.check(key).await.unwrap();
}

#[tokio::test]
async fn a_job_stops_at_its_deadline_even_if_the_client_does_not() {
    let server = Fixture::new().await;
    let (peer, key) = server.ready().await;
    let mut job = peer
        .with_header("grpc-timeout", "2S")
        .open(ctr(key))
        .await
        .unwrap();
    job.data(&ciphertext(ENDLESS));
    refused(job.read_all().await, DeadlineExceeded, "deadline");
    job.assert_right_but_incomplete();
    server.settles().await;
}

/// A client whose window is smaller than one record.
fn slow_reader(server: &Fixture) -> Peer {
    Peer::at(
        Endpoint::from_shared(server.url())
            .unwrap()
            .initial_stream_window_size(1024),
    )
}

#[tokio::test]
async fn a_stalled_reader_pauses_only_its_own_job() {
    let server = Fixture::new().await;
    let (_, key) = server.ready().await;
    let peer = slow_reader(&server);
    let mut stalled = peer.endless(key).await;
    until("the job to pause", async || {
        let slices = server.metric("slice_duration_seconds_count");
        tokio::time::sleep(Duration::from_secs(1)).await;
        server.metric("slice_duration_seconds_count") == slices
            && server.metric("queue_depth") == 0.0
    })
    .await;
    peer.check(key).await.unwrap();
    let evaluated = server.metric("block_duration_seconds_count") as usize;
    stalled.read_plaintext(16 * evaluated).await.unwrap();
    stalled.assert_right_but_incomplete();
}

#[tokio::test]
async fn a_client_that_keeps_the_server_waiting_loses_its_stream() {
    let server = Fixture::with(|config| config.idle_timeout = Duration::from_secs(2)).await;
    let (_, key) = server.ready().await;
    let peer = slow_reader(&server);
    let mut not_reading = peer.endless(key).await;
    let (mut not_starting, mut not_sending) = (
        peer.stream().await.unwrap(),
        peer.open(ctr(key)).await.unwrap(),
    );
    refused(
        not_starting.read_all().await,
        DeadlineExceeded,
        "sent nothing for 2s",
    );
    refused(
        not_sending.read_all().await,
        DeadlineExceeded,
        "sent nothing for 2s",
    );
    server.settles().await;
    refused(
        not_reading.read_all().await,
        DeadlineExceeded,
        "read nothing for 2s",
    );
    not_reading.assert_right_but_incomplete();
}

#[tokio::test]
async fn ten_thousand_tiny_messages_reach_a_busy_server() {
    const MESSAGES: usize = 10_000;
    let server = Fixture::new().await;
    let (peer, key) = server.ready().await;
    let busy = occupy(&server).await;
    let mut neighbour = peer.open(ctr(key)).await.unwrap();
    neighbour.data(&ciphertext(16));
    let mut job = peer
        .open(Start {
            range_start: MESSAGES as u64 - 20,
            ..ctr(key)
        })
        .await
        .unwrap();
    ciphertext(MESSAGES)
        .chunks(1)
        .for_each(|byte| job.data(byte));
    server
        .metric_reaches("queued_blocks", 1 + MESSAGES as u32 / 16)
        .await;
    drop(busy);
    assert_eq!(
        job.finish().await.unwrap().plaintext,
        plaintext(MESSAGES)[MESSAGES - 20..]
    );
    assert_eq!(neighbour.finish().await.unwrap().plaintext, plaintext(16));
}

#[tokio::test]
async fn an_upload_without_its_end_stores_nothing() {
    let server = Fixture::new().await;
    let (peer, messages) = (server.peer(), upload_messages(KEYS.evaluation.as_bytes()));
    let first = |count| stream::iter(messages.clone()).take(count);
    for count in [messages.len() / 2, messages.len() - 1] {
        refused(
            peer.upload_messages(first(count)).await,
            Aborted,
            "without its end",
        );
    }
    let last = stream::iter(messages.last().cloned());
    assert!(peer.upload_messages(first(1).chain(last)).await.is_err());
    server.settles().await;
    assert_eq!(peer.list().await.unwrap(), Default::default());
    peer.check(peer.set_up().await).await.unwrap();
}

#[tokio::test]
async fn a_cancelled_upload_stores_nothing_and_frees_its_memory() {
    let server = Fixture::new().await;
    let (peer, mut messages) = (server.peer(), upload_messages(KEYS.evaluation.as_bytes()));
    messages.truncate(messages.len() / 2);
    // An open stream is charged 2 MiB, and more once it holds a chunk.
    let midway = until("a chunk to arrive", async || {
        server.metric("memory_bytes{use=\"buffers\"}") > f64::from(2 << 20)
    });
    tokio::select! {
        outcome = peer.upload_messages(stream::iter(messages).chain(stream::pending())) => {
            panic!("the upload ended by itself: {outcome:?}")
        }
        () = midway => {}
    }
    server.settles().await;
    assert_eq!(peer.list().await.unwrap(), Default::default());
    peer.set_up().await;
}

#[tokio::test]
async fn a_request_cut_on_a_block_boundary_is_an_error() {
    let server = Fixture::new().await;
    let (peer, key) = server.ready().await;
    for start in [ctr(key), sized(ctr(key), 32)] {
        let mut job = peer.open(start).await.unwrap();
        job.data(&ciphertext(32));
        job.read_plaintext(32).await.unwrap();
        job.cut();
        refused(job.read_all().await, Aborted, "without its end");
        job.assert_right_but_incomplete();
    }
    server.settles().await;
}

#[tokio::test]
async fn deleting_a_key_ends_its_jobs_and_no_others() {
    let server = Fixture::with(|config| config.refresh_interval = Duration::from_secs(3600)).await;
    let (peer, doomed) = server.ready().await;
    let kept = peer.register(&KEYS.usual()).await.unwrap();
    let (mut job, mut neighbour) = (
        peer.endless(doomed).await,
        peer.open(ctr(kept)).await.unwrap(),
    );
    neighbour.data(&ciphertext(40));
    peer.delete(doomed).await.unwrap();
    refused(job.read_all().await, NotFound, "was deleted");
    job.assert_right_but_incomplete();
    assert_eq!(neighbour.finish().await.unwrap().plaintext, plaintext(40));
    server.settles().await;
}

#[tokio::test]
async fn a_deletion_does_not_send_other_tenants_jobs_to_the_store() {
    let (server, [alice, bob]) =
        Fixture::tenants(|config| config.refresh_interval = Duration::from_secs(3600)).await;
    let (doomed, key) = (alice.set_up().await, bob.set_up().await);
    let mut job = bob.open(ctr(key)).await.unwrap().accepted().await.unwrap();
    // The job would end if it looked for its key now.
    std::fs::remove_file(server.store().join(format!("tenants/bob/keys/{key}"))).unwrap();
    alice.delete(doomed).await.unwrap();
    job.data(&ciphertext(40));
    assert_eq!(job.finish().await.unwrap().plaintext, plaintext(40));
}

#[tokio::test]
async fn a_panic_ends_only_its_job() {
    let server = Fixture::new().await;
    let (peer, key) = server.ready().await;
    let (mut neighbour, data) = (peer.open(ctr(key)).await.unwrap(), ciphertext(48));
    neighbour.data(&data[..32]);
    neighbour.read_plaintext(16).await.unwrap();
    // With the key's cached selectors made already, and with a key whose selectors it was making.
    for key in [key, peer.register(&KEYS.usual()).await.unwrap()] {
        panic_once(&server, key);
        refused(peer.check(key).await, Internal, "a bug in the server");
        peer.check(key).await.unwrap();
    }
    neighbour.data(&data[32..]);
    assert_eq!(neighbour.finish().await.unwrap().plaintext, plaintext(48));
    assert_eq!(server.metric("panics_total"), 2.0);
    server.settles().await;
}
