//! Small random clusters that between them use every hard rule of the scheduler.

use fastrand::Rng;
use serde_json::{Value, json};

pub const NAMESPACES: [&str; 2] = ["shop", "data"];

const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const GPU: &str = "example.com/gpu";
const ZONES: [&str; 3] = ["a", "b", "c"];
const APPS: [&str; 3] = ["web", "db", "cache"];
const VOLUMES: [&str; 4] = ["zone-a", "zone-b", "labelled-c", "local"];

pub struct Sketch {
    pub nodes: Vec<Value>,
    /// Pods that have a node and stay there.
    pub residents: Vec<Value>,
    /// The old node's pods, without a node.
    pub leaving: Vec<Value>,
}

fn is_in(key: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": "In", "values": values})
}

/// What all the clusters share, by the path of its collection.
pub fn fixtures() -> Vec<(String, Value)> {
    let mut objects = Vec::new();
    let runtime =
        json!({"metadata": {"name": "sandbox"}, "handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m"}}});
    objects.push(("/apis/node.k8s.io/v1/runtimeclasses".into(), runtime));
    for namespace in NAMESPACES {
        let metadata = json!({"name": namespace, "labels": {"team": namespace}});
        objects.push(("/api/v1/namespaces".into(), json!({"metadata": metadata})));
        let reaches = [Some(is_in(ZONE, &["a"])), Some(is_in(ZONE, &["b"])), None, Some(is_in(HOSTNAME, &["n0"]))];
        for (claim, reach) in VOLUMES.into_iter().zip(reaches) {
            let (name, size) = (format!("{namespace}-{claim}"), json!({"storage": "1Gi"}));
            let mut volume = json!({
                "metadata": {"name": name},
                "spec": {
                    "accessModes": ["ReadWriteOnce"], "capacity": size, "csi": {"driver": "disks", "volumeHandle": name},
                    "claimRef": {"namespace": namespace, "name": claim},
                },
            });
            match reach {
                Some(it) => {
                    volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"] =
                        json!([{"matchExpressions": [it]}])
                }
                None => volume["metadata"]["labels"][ZONE] = json!("c"),
            }
            let claim = json!({
                "metadata": {"name": claim, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
                "spec": {"accessModes": ["ReadWriteOnce"], "volumeName": name, "resources": {"requests": size}},
            });
            objects.push(("/api/v1/persistentvolumes".into(), volume));
            objects.push((format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims"), claim));
        }
    }
    objects
}

/// A node that takes no other pod, and a pod that takes no other node.
pub fn probe(seed: u64) -> (Value, Value) {
    let labels = json!({"probe": seed.to_string()});
    let node = json!({
        "metadata": {"name": format!("probe-{seed}"), "labels": labels},
        "spec": {"taints": [{"key": "probe", "effect": "NoSchedule"}], "unschedulable": true},
        "status": {"allocatable": {"pods": "1"}},
    });
    let containers = json!([{"name": "main", "image": "main"}]);
    let spec = json!({"containers": containers, "nodeSelector": labels, "tolerations": [{"operator": "Exists"}]});
    (node, json!({"metadata": {"name": "probe", "namespace": "default"}, "spec": spec}))
}

/// The scheduler of this test scores by nothing else, so it takes that node unless a hard rule is against it.
pub fn preferring(pod: &Value, node: &str) -> Value {
    let mut pod = pod.clone();
    let preference = json!([{"weight": 100, "preference": {"matchFields": [is_in("metadata.name", &[node])]}}]);
    pod["spec"]["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] = preference;
    pod
}

pub fn sketch(seed: u64) -> Sketch {
    let mut dice = Dice(Rng::with_seed(seed));
    let mut sketch = Sketch { nodes: vec![dice.node("old")], residents: Vec::new(), leaving: Vec::new() };
    sketch.nodes[0]["spec"]["unschedulable"] = json!(true);
    for index in 0..dice.0.usize(1..=4) {
        let mut node = dice.node(&format!("n{index}"));
        node["spec"]["unschedulable"] = json!(index > 0 && dice.one_in(8));
        sketch.nodes.push(node);
        for number in 0..dice.0.usize(0..=3) {
            let mut pod = dice.pod(&format!("resident-{index}-{number}"));
            pod["spec"]["nodeName"] = json!(format!("n{index}"));
            sketch.residents.push(pod);
        }
    }
    sketch.leaving = (0..dice.0.usize(1..=3)).map(|index| dice.pod(&format!("leaving-{index}"))).collect();
    sketch
}

struct Dice(Rng);

impl Dice {
    fn one_in(&mut self, times: u32) -> bool {
        self.0.u32(0..times) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(0..choices.len())].clone()
    }

    fn node(&mut self, name: &str) -> Value {
        let mut labels = json!({HOSTNAME: name, ZONE: self.pick(&ZONES), "size": self.pick(&["2", "4", "8"])});
        if !self.one_in(3) {
            labels["rack"] = json!(self.pick(&["left", "right"]));
        }
        let effect = self.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"]);
        let taints = Vec::from_iter(self.one_in(5).then(|| json!({"key": "team", "value": "data", "effect": effect})));
        let allocatable = json!({
            "cpu": self.pick(&["2", "3500m", "4"]), "memory": self.pick(&["4Gi", "8G"]),
            "pods": self.pick(&["3", "4", "110", "110"]), GPU: self.pick(&["0", "1", "2"]),
        });
        json!({
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": taints},
            "status": {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]},
        })
    }

    fn container(&mut self, name: &str) -> Value {
        let cpu = self.pick(&["0", "100m", "0.25", "500m", "1"]);
        let requests = json!({"cpu": cpu, "memory": self.pick(&["0", "256Mi", "1e9", "1.5Gi"])});
        json!({"name": name, "image": "main", "resources": {"requests": requests}})
    }

    fn pod(&mut self, name: &str) -> Value {
        let app = self.pick(&APPS);
        let mut spec = json!({"containers": [self.container("main")], "initContainers": []});
        self.add_demands(&mut spec);
        self.add_node_rules(&mut spec);
        let required = "requiredDuringSchedulingIgnoredDuringExecution";
        for (kind, rarity) in [("podAffinity", 8), ("podAntiAffinity", 4)] {
            if self.one_in(rarity) {
                spec["affinity"][kind][required] = (0..self.pick(&[1, 1, 2])).map(|_| self.pod_term()).collect();
            }
        }
        if self.one_in(3) {
            let topologies = self.pick(&[&[ZONE][..], &[ZONE], &[HOSTNAME], &["rack"], &[ZONE, HOSTNAME]]);
            spec["topologySpreadConstraints"] = topologies.iter().map(|topology| self.spread(app, topology)).collect();
        }
        let labels = json!({"app": app, "version": self.pick(&["1", "1", "2"])});
        let namespace = NAMESPACES[usize::from(self.one_in(5))];
        json!({"metadata": {"name": name, "namespace": namespace, "labels": labels}, "spec": spec})
    }

    fn add_demands(&mut self, spec: &mut Value) {
        for index in 0..self.pick(&[0, 0, 0, 1, 2]) {
            let mut container = self.container(&format!("init-{index}"));
            if self.0.bool() {
                container["restartPolicy"] = json!("Always");
            }
            spec["initContainers"].as_array_mut().unwrap().push(container);
        }
        if self.one_in(10) {
            spec["runtimeClassName"] = json!("sandbox");
        }
        if self.one_in(10) {
            spec["containers"][0]["resources"]["limits"][GPU] = json!("1");
        }
        if self.one_in(3) {
            let (protocol, address) =
                (self.pick(&["TCP", "TCP", "UDP"]), self.pick(&["", "0.0.0.0", "10.0.0.1", "10.0.0.2"]));
            let port = json!({"containerPort": 80, "hostPort": 80, "protocol": protocol, "hostIP": address});
            let in_init_container = !spec["initContainers"][0].is_null() && self.0.bool();
            spec[if in_init_container { "initContainers" } else { "containers" }][0]["ports"] = json!([port]);
        }
        if self.one_in(10) {
            spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": self.pick(&VOLUMES)}}]);
        }
    }

    fn add_node_rules(&mut self, spec: &mut Value) {
        if self.one_in(12) {
            spec["nodeSelector"] = self.pick(&[json!({"rack": "left"}), json!({ZONE: "a"})]);
        }
        if self.one_in(6) {
            let terms: Value = (0..self.pick(&[1, 2])).map(|_| self.node_term()).collect();
            spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"] =
                terms;
        }
        if self.0.bool() {
            spec["tolerations"] = json!([self.pick(&[
                json!({"key": "team", "operator": "Exists"}),
                json!({"key": "team", "value": "data"}),
                json!({"key": "team", "value": "shop"}),
                json!({"operator": "Exists", "effect": "NoExecute"}),
            ])]);
        }
    }

    fn node_term(&mut self) -> Value {
        if self.one_in(6) {
            return json!({"matchFields": [{"key": "metadata.name", "operator": self.pick(&["In", "NotIn"]), "values": ["n0"]}]});
        }
        let choices = [
            is_in(ZONE, &["a", "b"]),
            json!({"key": "rack", "operator": "NotIn", "values": ["left"]}),
            json!({"key": "rack", "operator": self.pick(&["Exists", "DoesNotExist"])}),
            json!({"key": "size", "operator": self.pick(&["Gt", "Lt"]), "values": ["4"]}),
        ];
        json!({"matchExpressions": Vec::from_iter((0..self.pick(&[1, 1, 2])).map(|_| self.pick(&choices)))})
    }

    fn pod_term(&mut self) -> Value {
        let mut term = json!({"topologyKey": self.pick(&[HOSTNAME, HOSTNAME, ZONE, "rack"])});
        let by_app = json!({"matchLabels": {"app": self.pick(&APPS)}});
        let others = json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web", "db"]}]});
        term["labelSelector"] = self.pick(&[&by_app, &by_app, &by_app, &others]).clone();
        match self.0.u32(0..10) {
            0 => term["namespaces"] = json!(NAMESPACES),
            1 => term["namespaceSelector"] = json!({}),
            2 => term["namespaceSelector"] = json!({"matchLabels": {"team": "data"}}),
            3 => term["matchLabelKeys"] = json!(["version"]),
            _ => {}
        }
        term
    }

    fn spread(&mut self, app: &str, topology: &str) -> Value {
        let selectors = [json!({"matchLabels": {"app": app}}), json!({"matchLabels": {"app": "web"}}), json!({})];
        let every_pod = json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]});
        let selector = if self.0.bool() { every_pod } else { self.pick(&selectors) };
        let mut spread = json!({
            "topologyKey": topology, "labelSelector": selector, "maxSkew": self.pick(&[1, 1, 2]),
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeAffinityPolicy": self.pick(&["Honor", "Ignore"]), "nodeTaintsPolicy": self.pick(&["Honor", "Ignore"]),
        });
        match self.0.u32(0..8) {
            0 => spread["minDomains"] = json!(3),
            1 => spread["matchLabelKeys"] = json!(["version"]),
            2 => spread["whenUnsatisfiable"] = json!("ScheduleAnyway"),
            _ => {}
        }
        spread
    }
}
