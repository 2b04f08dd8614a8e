//! One connection to one of the replicas, and what happens when it fails.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{error::Error as _, sync::Arc, time::Duration};

use tonic::metadata::AsciiMetadataValue;
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::{Channel, Endpoint};
use tonic::{Response, Status};
use transcipher_proto::v1::{self, transcipher_service_client::TranscipherServiceClient};

use crate::{Error, error::root_cause};

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// What the server asks for when it is at a limit.
const BUSY_WAIT: Duration = Duration::from_secs(1);
/// Far below gRPC's default limit of 4 MiB a message.
const CHUNK_BYTES: u64 = 256 << 10;

pub(crate) type Stub = TranscipherServiceClient<InterceptedService<Channel, Authorization>>;
pub(super) type RetryObserver = Box<dyn Fn(&Error, Duration) + Send + Sync>;

/// What all the links of one client share.
pub(super) struct Route {
    /// Never empty.
    pub endpoints: Vec<Endpoint>,
    pub authorization: Option<AsciiMetadataValue>,
    pub retry_for: Duration,
    pub on_retry: RetryObserver,
    /// How many messages have been started.
    pub turns: AtomicUsize,
}

/// A connection, which is made on first use. Clones share it.
#[derive(Clone)]
pub(crate) struct Link {
    route: Arc<Route>,
    replica: usize,
    channel: Channel,
    chunk_bytes: usize,
}

/// How long a call has waited since it last made progress.
#[derive(Default)]
pub(crate) struct Backoff {
    last: Duration,
    total: Duration,
}

impl Link {
    pub(super) fn new(route: Route) -> Self {
        Self {
            channel: route.endpoints[0].connect_lazy(),
            route: Arc::new(route),
            replica: 0,
            chunk_bytes: CHUNK_BYTES as usize,
        }
    }

    /// A connection of its own, to the replica `steps` after this one.
    ///
    /// Messages never share one: a stream that is not being read would stall its neighbours, and a
    /// balancer of connections would send them all to one replica.
    pub fn separate(&self, steps: usize) -> Self {
        let replica = (self.replica + steps) % self.route.endpoints.len();
        Self {
            replica,
            channel: self.route.endpoints[replica].connect_lazy(),
            ..self.clone()
        }
    }

    /// The steps to the replica where a new message starts, so that small ones are spread too.
    pub fn take_turn(&self) -> usize {
        self.route.turns.fetch_add(1, Relaxed) % self.route.endpoints.len()
    }

    pub fn address(&self) -> String {
        let address = self.route.endpoints[self.replica].uri().to_string();
        address.trim_end_matches('/').to_owned()
    }

    /// The most bytes to put in one message.
    pub fn chunk_bytes(&self) -> usize {
        self.chunk_bytes
    }

    pub fn stub(&self) -> Stub {
        let authorization = Authorization(self.route.authorization.clone());
        TranscipherServiceClient::with_interceptor(self.channel.clone(), authorization)
    }

    /// Finds a replica that answers. Where none does, the address or the certificates are far more
    /// likely wrong than the server briefly away, so each is tried only once.
    pub(super) async fn reach(&self) -> Result<(Self, v1::GetServerInfoResponse), Error> {
        let (mut link, mut backoff) = (self.clone(), Backoff::default());
        let mut untried = self.route.endpoints.len();
        loop {
            let request = v1::GetServerInfoRequest::default();
            let status = match link.stub().get_server_info(request).await {
                Ok(info) => {
                    let info = info.into_inner();
                    link.chunk_bytes = info.max_chunk_bytes.clamp(1, CHUNK_BYTES) as usize;
                    return Ok((link, info));
                }
                Err(status) => status,
            };
            match status.source().map(root_cause) {
                None => {
                    link.recover(Error::from_status(status), &mut backoff)
                        .await?
                }
                Some(_) if untried > 1 => (link, untried) = (link.separate(1), untried - 1),
                Some(cause) => {
                    let address = link.address();
                    return Err(Error::Connect { address, cause });
                }
            }
        }
    }

    /// Makes a call that may be repeated, until it succeeds or retrying is of no use.
    pub async fn call<T, Answer>(&mut self, call: impl Fn(Stub) -> Answer) -> Result<T, Error>
    where
        Answer: Future<Output = Result<Response<T>, Status>>,
    {
        let mut backoff = Backoff::default();
        loop {
            let error = match call(self.stub()).await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => Error::from_status(status),
            };
            self.recover(error, &mut backoff).await?;
        }
    }

    /// Waits and moves to the next replica if a retry is worth it. Otherwise gives `error` back.
    pub async fn recover(&mut self, error: Error, backoff: &mut Backoff) -> Result<(), Error> {
        let left = self.route.retry_for.saturating_sub(backoff.total);
        if !error.is_retryable() || left.is_zero() {
            return Err(error);
        }
        let shortest = match error {
            Error::Busy { .. } => BUSY_WAIT,
            _ => FIRST_WAIT,
        };
        backoff.last = (2 * backoff.last).clamp(shortest, LONGEST_WAIT);
        // Clients that one restart cut off should not all come back together.
        let wait = backoff.last.mul_f64(1.0 + fastrand::f64() / 4.0).min(left);
        backoff.total += wait;
        (self.route.on_retry)(&error, wait);
        tokio::time::sleep(wait).await;
        *self = self.separate(1);
        Ok(())
    }
}

/// Adds the bearer token to each call.
#[derive(Clone)]
pub(crate) struct Authorization(Option<AsciiMetadataValue>);

impl Interceptor for Authorization {
    fn call(&mut self, mut request: tonic::Request<()>) -> Result<tonic::Request<()>, Status> {
        if let Some(header) = self.0.clone() {
            request.metadata_mut().insert("authorization", header);
        }
        Ok(request)
    }
}
