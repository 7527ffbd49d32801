host: shop.${DOMAIN}
