# A quick trial of an installation, for the scripts `installs` and `images`.

# Four aisles, and customers who keep to one.
write_orders() {
    echo user_id,item_id,genres
    for user in {0..99}; do
        for step in {0..7}; do echo "$user,$((user % 4))-$(((user / 4 + step) % 20)),Aisle $((user % 4))"; done
    done
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# Takes the port of a service that was trained on those orders, and whose admin key is "key".
check_service() {
    local address="http://127.0.0.1:$1"
    ask() { curl --fail --silent --show-error --noproxy '*' "$address$1" "${@:2}"; }
    ask /readyz --retry 120 --retry-delay 1 --retry-all-errors
    ask /similar/0-0 | grep '"items":\[{"id":"0-'
    ask /items/new -X PUT --oauth2-bearer key --json '{"title": "New", "genres": ["Aisle 0"]}'
    ask /similar/new | grep '"items":\[{"id":'
    ask /edits/new -X DELETE --oauth2-bearer key
    ask / | grep -i '<html'
    ask /docs | grep -i swagger
}
