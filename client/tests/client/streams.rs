//! Messages that are sent in chunks, and keystream that is prepared ahead.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::{Stream, StreamExt, TryStreamExt, channel::mpsc, stream};
use tfhe::{FheUint32, prelude::FheDecrypt};
use transcipher_client::{
    Endian, Error, GcmMessage, Mode, Padding, RequestError, ResultError, Transciphered,
};

use crate::world::{OWNER, Session, decrypt, until};
use crate::{GCM_HELLO, NONCE, array, bytes, oracle, sample};

/// `data` in chunks of these lengths, and then the rest.
fn chunks(mut data: Vec<u8>, lengths: &[usize]) -> impl Stream<Item = io::Result<Vec<u8>>> + use<> {
    let mut chunks: Vec<Vec<u8>> = lengths
        .iter()
        .map(|length| data.drain(..length).collect())
        .collect();
    chunks.push(data);
    stream::iter(chunks).map(Ok)
}

#[tokio::test]
async fn chunking_does_not_change_the_plaintext() {
    let (session, plaintext) = (Session::new().await, sample(33));
    let iv = [5; 16];
    for mode in [
        Mode::ctr(iv),
        Mode::cfb(iv),
        Mode::ofb(iv),
        Mode::cbc(iv, Padding::Pkcs7),
    ] {
        let input = chunks(oracle::encrypt(mode, &plaintext), &[1, 0, 15]);
        let results = session
            .client
            .stream(session.key, mode, input)
            .await
            .unwrap();
        let results: Vec<Transciphered> = results.try_collect().await.unwrap();
        assert_eq!(
            results.iter().flat_map(decrypt).collect::<Vec<_>>(),
            plaintext,
            "{mode:?}"
        );
        let settled = results
            .into_iter()
            .map(|chunk| chunk.with_length(33).unwrap().range());
        assert_eq!(settled.flatten().collect::<Vec<_>>(), Vec::from_iter(0..33));
    }
}

#[tokio::test]
async fn results_arrive_before_the_input_ends_and_outlast_a_restart() {
    let (mut world, client, key, _) = Session::parts().await;
    let plaintext = sample(40);
    for mode in [Mode::ctr([5; 16]), Mode::cfb([5; 16]), Mode::ofb([5; 16])] {
        let ciphertext = oracle::encrypt(mode, &plaintext);
        let (input, source) = mpsc::unbounded();
        let mut results = client.stream(key, mode, source).await.unwrap();
        input.unbounded_send(Ok(ciphertext[..17].to_vec())).unwrap();
        let mut received = Vec::new();
        while received.len() < 16 {
            received.extend(decrypt(&results.try_next().await.unwrap().unwrap()));
        }
        world = world.restart().await;
        input.unbounded_send(Ok(ciphertext[17..].to_vec())).unwrap();
        drop(input);
        while let Some(chunk) = results.try_next().await.unwrap() {
            received.extend(decrypt(&chunk));
        }
        assert_eq!(received, plaintext, "{mode:?}");
    }
}

#[tokio::test]
async fn values_straddle_chunks_and_leftover_bytes_are_an_error() {
    let (session, plaintext, mode) = (Session::new().await, sample(21), Mode::ctr([5; 16]));
    let input = chunks(oracle::encrypt(mode, &plaintext), &[3, 14]);
    let results = session
        .client
        .stream(session.key, mode, input)
        .await
        .unwrap();
    let mut values = results.values::<FheUint32>(Endian::Little);
    for expected in plaintext.as_chunks().0 {
        let value: u32 = values
            .try_next()
            .await
            .unwrap()
            .unwrap()
            .decrypt(&OWNER.client_key);
        assert_eq!(value, u32::from_le_bytes(*expected));
    }
    assert!(matches!(
        values.try_next().await,
        Err(Error::Result(ResultError::PartialValue { .. }))
    ));
}

#[tokio::test]
async fn endless_input_is_read_only_a_window_ahead_and_dropping_stops_it() {
    let (session, read) = (Session::new().await, Arc::new(AtomicUsize::new(0)));
    let counter = read.clone();
    let endless = stream::repeat_with(move || {
        counter.fetch_add(1024, Relaxed);
        Ok(vec![0; 1024])
    });
    let mode = Mode::ctr([5; 16]);
    let mut results = session
        .client
        .stream(session.key, mode, endless)
        .await
        .unwrap();
    let first = decrypt(&results.try_next().await.unwrap().unwrap());
    assert_eq!(first, oracle::encrypt(mode, &vec![0; first.len()]));
    assert!(read.load(Relaxed) <= 80 << 10);
    drop(results);
    until(|| {
        session
            .world
            .server
            .metrics()
            .contains("\ntranscipher_open_streams 0\n")
    })
    .await;
    assert_eq!(Arc::strong_count(&read), 1);
}

#[tokio::test]
async fn failed_or_partial_input_never_ends_cleanly() {
    let (_world, client, key, _) = Session::parts().await;
    let outcome = async |mode, input: Vec<io::Result<Vec<u8>>>| {
        client
            .stream(key, mode, stream::iter(input))
            .await?
            .try_collect::<Vec<_>>()
            .await
    };
    let failing = vec![Ok(vec![0; 16]), Err(io::Error::other("unplugged"))];
    assert!(matches!(
        outcome(Mode::ctr([0; 16]), failing).await,
        Err(Error::Read(_))
    ));
    let partial = outcome(Mode::ecb(Padding::None), vec![Ok(vec![0; 17])]).await;
    assert!(matches!(
        partial,
        Err(Error::Request(RequestError::PartialBlock { .. }))
    ));
    let header = vec![Ok(b"Salt".to_vec()), Ok(b"ed__".to_vec())];
    assert!(matches!(
        outcome(Mode::ctr([0; 16]), header).await,
        Err(Error::Input(_))
    ));
}

#[tokio::test]
async fn prepared_keystream_leaves_no_rotation_for_the_data() {
    let (session, mode) = (Session::new().await, Mode::ctr([5; 16]));
    let rotations = || {
        let metrics = session.world.server.metrics();
        let line = metrics
            .lines()
            .find(|line| line.starts_with("transcipher_rotations_total "));
        line.unwrap().to_owned()
    };
    let mut prepared = session.client.prepare(session.key, mode, 32).await.unwrap();
    assert!(prepared.ready().await.unwrap() >= 32);
    let before = rotations();
    let result = prepared
        .send(&oracle::encrypt(mode, &sample(30)))
        .await
        .unwrap();
    assert_eq!((decrypt(&result), rotations()), (sample(30), before));

    let cbc = Mode::cbc([0; 16], Padding::None);
    assert!(matches!(
        session.client.prepare(session.key, cbc, 16).await,
        Err(Error::Request(_))
    ));
}

#[tokio::test]
async fn losing_prepared_keystream_costs_only_time() {
    let (world, client, _, gcm_key) = Session::parts().await;
    let mut prepared = client
        .prepare(gcm_key, Mode::gcm(array(NONCE)), 5)
        .await
        .unwrap();
    prepared.ready().await.unwrap();
    let _world = world.restart().await;
    let [ciphertext, tag] = GCM_HELLO.map(bytes);
    let message = GcmMessage::new(&bytes(NONCE), &ciphertext, &tag).unwrap();
    let result = prepared
        .send_gcm(&ciphertext, message.seal())
        .await
        .unwrap();
    assert_eq!(result.decrypt(&OWNER.client_key).unwrap(), b"hello");
}
