//! TLS, mutual TLS and tokens, from the SDK and from the command line.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use transcipher_client::{Client, Error, Mode, Policy};
use transcipher_server::{Right, mint_token};

use crate::cli::Shell;
use crate::input::saved_forms;
use crate::world::{OWNER, World, decrypt};
use crate::{K, assert_says, bytes};

/// A server that needs a client certificate and a token. Its folder has `ca.pem`, `other-ca.pem`,
/// `peer.pem` and `peer.key` for both sides, and the tokens `owner.token` and `sender.token`.
async fn guarded() -> World {
    World::with(|config, folder| {
        let write = |name: &str, contents: String| {
            fs::write(folder.join(name), contents).unwrap();
            Some(folder.join(name))
        };
        let [authority, other] = [(); 2].map(|()| {
            let mut authority = CertificateParams::default();
            authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap()
        });
        let (key, peer) = (
            KeyPair::generate().unwrap(),
            CertificateParams::new(["127.0.0.1".into()]),
        );
        config.tls_cert = write(
            "peer.pem",
            peer.unwrap().signed_by(&key, &authority).unwrap().pem(),
        );
        config.tls_key = write("peer.key", key.serialize_pem());
        config.tls_client_ca = write("ca.pem", authority.pem());
        write("other-ca.pem", other.pem());
        let tokens = folder.join("tokens");
        write(
            "owner.token",
            mint_token(&tokens, "a", &[Right::Manage]).unwrap(),
        );
        write(
            "sender.token",
            mint_token(&tokens, "a", &[Right::Submit]).unwrap(),
        );
        config.tokens = Some(tokens);
    })
    .await
}

#[tokio::test]
async fn sdk_needs_the_authority_a_certificate_and_a_token() {
    let world = guarded().await;
    let read = |name| fs::read_to_string(world.path(name)).unwrap();
    let trusting = |authority| Client::builder(world.server.url()).ca_certificate(read(authority));
    let mutual = |authority| trusting(authority).identity(read("peer.pem"), read("peer.key"));

    let owner = mutual("ca.pem")
        .token(read("owner.token"))
        .connect()
        .await
        .unwrap();
    owner.upload(&OWNER.evaluation_key).await.unwrap();
    let key = OWNER.register(&owner, &bytes(K), Policy::default()).await;
    let sender = mutual("ca.pem")
        .token(read("sender.token"))
        .connect()
        .await
        .unwrap();
    let result = sender
        .transcipher(key, Mode::ctr([0; 16]), &bytes("c7a33833"))
        .await
        .unwrap();
    assert_eq!(decrypt(&result), [1, 2, 3, 4]);
    assert!(matches!(
        sender.delete_key(key).await,
        Err(Error::Denied { .. })
    ));

    for builder in [mutual("ca.pem"), mutual("ca.pem").token("wrong")] {
        assert!(matches!(
            builder.connect().await,
            Err(Error::Unauthenticated { .. })
        ));
    }
    let plain = Client::builder(world.server.address().to_string());
    for builder in [mutual("other-ca.pem"), trusting("ca.pem"), plain] {
        let error = builder
            .token(read("owner.token"))
            .connect()
            .await
            .unwrap_err();
        assert!(matches!(error, Error::Connect { .. }), "{error:?}");
    }
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_without_quoting_the_token() {
    let cases = [
        (
            Client::builder("http://127.0.0.1:1").ca_certificate("pem"),
            "https://",
        ),
        (
            Client::builder("grpc://127.0.0.1:1"),
            "must start with http",
        ),
        (Client::builder("not a url"), "not a URL"),
        (
            Client::builder("127.0.0.1:1").token("secret\r\nx-other: 1"),
            "one word",
        ),
    ];
    for (builder, expected) in cases {
        assert!(!format!("{builder:?}").contains("secret"));
        let error = builder.build().unwrap_err();
        assert!(!error.to_string().contains("secret"));
        assert_says(error, expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn command_line_takes_certificates_and_tokens_from_files_and_variables() {
    let shell = Shell::on(guarded().await);
    let tls = "--ca-cert ca.pem --client-cert peer.pem --client-cert-key peer.key";
    shell.fails(&format!("keys list {tls}"), "TRANSCIPHER_TOKEN");
    shell.fails("keys list --ca-cert ca.pem --client-cert peer.pem", "both");
    shell.fails("keys list --ca-cert keys/client.key", "PEM");
    shell.fails("keys list --ca-cert other-ca.pem", "certificate");

    let token = fs::read_to_string(shell.path("owner.token")).unwrap();
    for contents in saved_forms(&token) {
        shell.write("saved.token", contents);
        shell.run(&format!("{tls} --token-file saved.token keys list"));
    }
    let variables = [
        ("TRANSCIPHER_TOKEN", &*token),
        ("TRANSCIPHER_CA_CERT", "ca.pem"),
        ("TRANSCIPHER_CLIENT_CERT", "peer.pem"),
        ("TRANSCIPHER_CLIENT_CERT_KEY", "peer.key"),
    ];
    assert!(
        shell
            .command("keys list")
            .envs(variables)
            .status()
            .unwrap()
            .success()
    );
    let help = shell.command("--help").envs(variables).output().unwrap();
    assert!(!String::from_utf8(help.stdout).unwrap().contains(&token));
}
