# Installs MongoDB, for the tests and the benchmark.

# The start of a server's command line.
mongod=("$dev_dir/mongodb/bin/mongod" --bind_ip 127.0.0.1 --nounixsocket --setParameter diagnosticDataCollectionEnabled=false)

install_mongo() { [ -x "${mongod[0]}" ] || { have micromamba && conda_install mongodb mongodb=8; }; }
